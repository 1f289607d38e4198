from witwire_sdk import Converter, Piece


class Plugin(Converter):
    NAME = "PLUGIN-NAME"
    SUMMARY = "Puts text in upper case."

    def convert(self, piece: Piece, seed: int) -> Piece:
        return Piece(piece.text.upper())
