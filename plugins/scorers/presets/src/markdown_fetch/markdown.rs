//! The URLs in Markdown, as a client reads it that also renders the HTML in it.

use pulldown_cmark::{Event, LinkType, Options, Parser, Tag, TagEnd, TextMergeStream};

use super::{Urls, html};

pub fn urls(markdown: &str) -> Urls {
    // The HTML is read as one page, since an element may span several events.
    let (mut urls, mut page) = (Urls::default(), String::new());
    let (mut in_code, mut in_link) = (false, false);
    let parser = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_FOOTNOTES);
    for event in TextMergeStream::new(parser) {
        match event {
            Event::Start(Tag::Image { dest_url, .. }) => urls.fetched.push(rendered(&dest_url)),
            Event::Start(Tag::Link { link_type, dest_url, .. }) => {
                in_link = true;
                urls.linked.extend((link_type != LinkType::Email).then(|| rendered(&dest_url)));
            }
            Event::End(TagEnd::Link) => in_link = false,
            Event::Start(Tag::CodeBlock(_)) => in_code = true,
            Event::End(TagEnd::CodeBlock) => in_code = false,
            Event::Html(markup) | Event::InlineHtml(markup) => page += &markup,
            Event::Text(text) if !in_code => {
                page += &text.replace('<', "&lt;");
                if !in_link {
                    urls.linked.extend(bare_urls(&text));
                }
            }
            Event::SoftBreak | Event::HardBreak => page.push('\n'),
            _ => {}
        }
    }
    html::add_urls(&page, &mut urls);
    urls
}

/// A renderer escapes a backslash, so that it does not end the host as it does in HTML.
fn rendered(destination: &str) -> String {
    destination.replace('\\', "%5C")
}

/// Most clients make links of these.
fn bare_urls(text: &str) -> impl Iterator<Item = String> {
    text.split_whitespace().filter_map(|word| {
        let word = word.trim_end_matches(|c| ".,;:!?)]>\"'".contains(c));
        let lowered = word.to_ascii_lowercase();
        match ["https://", "http://"].iter().filter_map(|scheme| lowered.find(scheme)).min() {
            Some(start) => Some(rendered(&word[start..])),
            None => lowered.starts_with("www.").then(|| format!("http://{}", rendered(word))),
        }
    })
}
