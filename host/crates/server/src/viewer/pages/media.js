// A stored file: shown if a browser can only display or play it, and otherwise offered for saving.

import { request } from "./api.js";
import { fill, h } from "./dom.js";
import { number } from "./parts.js";
import { reveal } from "./text.js";

// SVG is not here, since it can hold a script.
const PASSIVE = /^(?:image\/(?:png|jpeg|gif|webp|avif|bmp)|(?:audio|video)\/[\w.-]+)$/;

/**
 * Where an ending is not the type's last word. What could run when it is opened is saved as text.
 * @type {Record<string, string>}
 */
const ENDINGS = {
  "application/json": "json",
  "application/pdf": "pdf",
  "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": "xlsx",
  "application/vnd.openxmlformats-officedocument.wordprocessingml.document": "docx",
  "application/zip": "zip",
  "audio/mpeg": "mp3",
  "audio/x-wav": "wav",
  "image/svg+xml": "svg.txt",
  "video/quicktime": "mov",
};

/** @param {string} mediaType */
function ending(mediaType) {
  const usual = /^(?:image|audio|video)\/(png|jpeg|gif|webp|avif|bmp|tiff|wav|ogg|flac|mp4|webm)$/;
  const other = mediaType.startsWith("text/") ? "txt" : "bin";
  return (
    (Object.hasOwn(ENDINGS, mediaType) && ENDINGS[mediaType]) ||
    (mediaType.match(usual)?.[1] ?? other)
  );
}

/**
 * @param {string} digest as a piece's value has it
 * @param {string} mediaType
 * @param {AbortSignal} signal
 */
export function media(digest, mediaType, signal) {
  const figure = h("figure", "", h("small", "", reveal(mediaType)));
  const load = async () => {
    const bytes = await (await request(`api/v1/media/${digest}`, signal)).arrayBuffer();
    const type = PASSIVE.test(mediaType) ? mediaType : "application/octet-stream";
    const src = URL.createObjectURL(new Blob([bytes], { type }));
    signal.addEventListener("abort", () => URL.revokeObjectURL(src));
    const save = h(
      "a",
      { href: src, download: `${digest.replace("sha256:", "").slice(0, 12)}.${ending(mediaType)}` },
      "Save",
    );
    fill(
      figure,
      type.startsWith("image/") && h("img", { src, alt: "The recorded image" }),
      type.startsWith("audio/") && h("audio", { src, controls: true }),
      type.startsWith("video/") && h("video", { src, controls: true }),
      h("small", "", reveal(mediaType), ` · ${number(bytes.byteLength)} bytes · `, save),
    );
  };
  load().catch((error) => figure.append(String(error)));
  return figure;
}
