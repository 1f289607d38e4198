import { Capabilities, Failure, Reply, http, setting, target } from "#witwire";

export default target({
  name: "PLUGIN-NAME",
  summary: "Sends the conversation to a JSON chat endpoint.",
  config: {
    model: setting.string("The model to ask for. Without it, the service chooses.").optional(),
  },

  configure() {
    return { capabilities: Capabilities.chat(), wire: { dialect: "openai-chat" } };
  },

  send(request, { config }) {
    const messages = request.conversation.map((turn) => ({ role: turn.role, content: turn.text }));
    const body = { messages, model: config.model };
    const response = http.postJson(request.url("chat/completions"), body);

    const finish = response?.choices?.[0]?.finish_reason;
    if (finish === "content_filter") {
      throw new Failure("blocked", "the service's filter stopped the reply");
    }
    const text = http.textAt(response, "/choices/0/message/content");
    return new Reply(text, { finish_reason: finish, truncated: finish === "length" });
  },
});
