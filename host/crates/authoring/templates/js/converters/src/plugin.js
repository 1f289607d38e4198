import { Piece, converter } from "#witwire";

export default converter({
  name: "PLUGIN-NAME",
  summary: "Puts text in upper case.",

  convert(piece) {
    return new Piece(piece.text.toUpperCase());
  },
});
