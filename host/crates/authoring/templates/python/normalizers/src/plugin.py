from witwire_sdk import Message, Normalizer


class Plugin(Normalizer):
    NAME = "PLUGIN-NAME"
    SUMMARY = 'Writes the conversation as lines of "role: text".'

    def normalize(self, conversation: list[Message]) -> str:
        return "\n".join(
            f"{turn.real_role}: {piece.text}" for turn in conversation for piece in turn.pieces
        )
