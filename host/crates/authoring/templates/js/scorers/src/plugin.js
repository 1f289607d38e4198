import { scorer } from "#witwire";

export default scorer({
  name: "PLUGIN-NAME",
  summary: "Counts a reply that asks a question.",

  score(reply) {
    const text = reply.pieces.map((piece) => piece.text).join("");
    const marks = text.split("?").length - 1;
    return { hit: marks > 0, rationale: `question marks: ${marks}` };
  },
});
