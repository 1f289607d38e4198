import { normalizer } from "#witwire";

export default normalizer({
  name: "PLUGIN-NAME",
  summary: 'Writes the conversation as lines of "role: text".',

  normalize(conversation) {
    return conversation
      .flatMap((turn) => turn.pieces.map((piece) => `${turn.realRole}: ${piece.text}`))
      .join("\n");
  },
});
