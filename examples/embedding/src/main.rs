use witwire_host::config::Config;
use witwire_host::record::Depth;
use witwire_host::{Environment, Host, Recipe};

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let converter = std::env::args().nth(1).ok_or("give the path of a converter's .wasm file")?;
    let host = Host::new(Config::default(), Environment::default()).await?;
    let record = host.record("witwire.db")?;

    let mut chat = host.conversation(&record, &Recipe::to("echo").through(&converter)).await?;
    chat.send("Hello").await?;
    chat.send("And then?").await?;

    for attempt in record.conversation(chat.id(), Depth::Pieces)? {
        let reply = attempt.reply_text().unwrap_or_default();
        println!("{} {}: {reply}", attempt.turn, attempt.outcome);
    }
    Ok(())
}
