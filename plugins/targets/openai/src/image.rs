//! Generation and editing of images.

use std::hash::{DefaultHasher, Hash, Hasher};

use chat_api::files::{extension, files, words};
use chat_api::{Body, Draft, Protocol, Usage, exchange, items, malformed};
use witwire_sdk::File;
use witwire_sdk::prelude::*;

use crate::choices::decoded;
use crate::service::Service;

#[derive(Deserialize, JsonSchema)]
#[schemars(extend("examples" = [{"model": "gpt-image-2.6-flare"}]))]
pub struct Image {
    #[serde(flatten)]
    service: Service,
    /// Such as "1024x1024".
    size: Option<String>,
    /// Such as "low" or "high".
    quality: Option<String>,
    /// "transparent", "opaque" or "auto".
    background: Option<String>,
    /// How strict the service's filter is: "auto" or "low".
    moderation: Option<String>,
    /// "png", "jpeg" or "webp".
    output_format: Option<String>,
    /// For edits: an image whose transparent part says where to change the first one.
    mask: Option<File>,
}

impl Target for Image {
    const NAME: &str = "openai-image";
    const SUMMARY: &str = "OpenAI's image API: it draws the prompt, or edits the images beside it.";

    fn configure(&self) -> Result<TargetProfile> {
        let mut capabilities = Capabilities::text()
            .with([Feature::MultiMessagePieces])
            .with_input([DataType::Image, DataType::Text]);
        capabilities.outputs = vec![vec![DataType::Image]];
        self.service.profile(Dialect::OpenAiImage, "/prompt", capabilities.clone(), capabilities)
    }

    fn send(&self, request: &Request) -> Result<Reply> {
        let (message, mut body) = (request.last()?, self.service.body(request));
        body.set("prompt", words(message))
            .set("size", self.size.as_deref())
            .set("quality", self.quality.as_deref())
            .set("background", self.background.as_deref())
            .set("moderation", self.moderation.as_deref())
            .set("output_format", self.output_format.as_deref());
        let post = match &files(message)[..] {
            [] => body.post(&self.service.url(request, "/images/generations")?),
            images => {
                let name = if images.len() == 1 { "image" } else { "image[]" };
                let mask = self.mask.iter().map(|mask| ("mask", &mask.content));
                let files: Vec<_> = images.iter().map(|image| (name, *image)).chain(mask).collect();
                multipart(&self.service.url(request, "/images/edits")?, &body, &files)
            }
        };
        exchange(Pictures(self.output_format.as_deref()), post, self.service.streams())
    }
}

fn multipart(url: &str, fields: &Body, files: &[(&str, &Media)]) -> http::Request {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let fields =
        fields.fields().map(|(name, value)| (format!("name=\"{name}\""), text(value).into()));
    let files = files.iter().map(|(name, file)| {
        let (kind, ending) = (file.media_type.replace(char::is_control, ""), extension(file));
        let head = format!("name=\"{name}\"; filename=\"file.{ending}\"\r\nContent-Type: {kind}");
        (head, file.data.clone())
    });
    let parts: Vec<(String, Vec<u8>)> = fields.chain(files).collect();
    // A digest of the parts is text that they do not hold.
    let mut hasher = DefaultHasher::new();
    parts.hash(&mut hasher);
    let (boundary, mut body) = (format!("{:016x}", hasher.finish()), Vec::new());
    for (head, content) in parts {
        body.extend(
            format!("--{boundary}\r\nContent-Disposition: form-data; {head}\r\n\r\n").bytes(),
        );
        body.extend(content);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").bytes());
    let content_type = format!("multipart/form-data; boundary={boundary}");
    http::Request::post(url).header("content-type", &content_type).body(body)
}

/// With the format that was asked for.
struct Pictures<'a>(Option<&'a str>);

impl Pictures<'_> {
    fn read(&self, document: &Value, images: &[Value], draft: &mut Draft) -> Result<()> {
        let kind = match document["output_format"].as_str().or(self.0).unwrap_or("png") {
            "svg" => "image/svg+xml".into(),
            other => format!("image/{other}"),
        };
        for image in images {
            draft.media.push(Piece::media(&kind, decoded(&image["b64_json"])?));
            draft.note("revised_prompt", &image["revised_prompt"]);
        }
        let count = |key: &str| document["usage"][key].as_u64();
        draft.usage =
            Usage { input: count("input_tokens"), output: count("output_tokens"), reasoning: None };
        draft.closed = true;
        Ok(())
    }
}

impl Protocol for Pictures<'_> {
    fn read_whole(&mut self, document: &Value, draft: &mut Draft) -> Result<()> {
        match items(&document["data"]) {
            [] => Err(malformed("an image in `data`", document)),
            images => self.read(document, images, draft),
        }
    }

    fn read_chunk(&mut self, event: &Value, draft: &mut Draft) -> Result<()> {
        match event["type"].as_str() {
            Some("image_generation.completed" | "image_edit.completed") => {
                self.read(event, std::slice::from_ref(event), draft)
            }
            _ => Ok(()),
        }
    }
}
