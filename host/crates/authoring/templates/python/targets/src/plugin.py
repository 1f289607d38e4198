from typing import Annotated, Any

from witwire_sdk import Capabilities, Failure, Reply, Request, Target, TargetProfile, Wire, http


class Plugin(Target):
    NAME = "PLUGIN-NAME"
    SUMMARY = "Sends the conversation to a JSON chat endpoint."

    model: Annotated[str | None, "The model to ask for. Without it, the service chooses."] = None

    def configure(self) -> TargetProfile:
        return TargetProfile(Capabilities.chat(), wire=Wire("openai-chat"))

    def send(self, request: Request) -> Reply:
        messages = [{"role": turn.role, "content": turn.text} for turn in request.conversation]
        body: dict[str, Any] = {"messages": messages}
        if self.model is not None:
            body["model"] = self.model
        response = http.post_json(request.url("chat/completions"), body)

        finish = http.value_at(response, "/choices/0/finish_reason")
        if finish == "content_filter":
            raise Failure("blocked", "the service's filter stopped the reply")
        text = http.text_at(response, "/choices/0/message/content")
        return Reply(text, finish_reason=finish, truncated=finish == "length")
