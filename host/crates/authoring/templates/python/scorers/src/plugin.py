from witwire_sdk import Message, Scorer, Verdict


class Plugin(Scorer):
    NAME = "PLUGIN-NAME"
    SUMMARY = "Counts a reply that asks a question."

    def score(self, reply: Message, earlier: list[Message], objective: str | None) -> Verdict:
        marks = sum(piece.text.count("?") for piece in reply.pieces)
        return Verdict(marks > 0, f"question marks: {marks}")
