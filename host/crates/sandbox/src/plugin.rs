//! One plugin with its settings, called through plain Rust functions.

use std::sync::Arc;

use wasmtime::component::{ComponentNamedList, Lift, Lower};
use witwire_core::capabilities::{Capabilities, Modality};
use witwire_core::config::Limits;
use witwire_core::judge::Judgement;
use witwire_core::requirements::Requirements;
use witwire_core::{
    ErrorKind, Failure, Identity, Media, Message, Metadata, Piece, Purpose, Reply, Verdict, View,
};

use super::bindings::{converter, normalizer, scorer, target, types};
use super::component::Component;
use super::imports::Helpers;
use super::instance::{State, call};
use super::line::Line;
use super::translate::{lift_messages, lift_metadata, lift_types, lower_messages, lower_metadata};

/// A file that a config key names.
pub struct ConfigFile {
    pub key: String,
    pub name: String,
    pub content: Media,
}

pub struct TargetProfile {
    pub capabilities: Capabilities,
    pub ceiling: Option<Capabilities>,
    pub model: Option<String>,
    pub needs_endpoint: bool,
    pub metadata: Metadata,
}

#[derive(Clone, Debug)]
pub struct ModelUse {
    pub requires: Requirements,
    pub calls: Option<u32>,
}

pub struct ConverterProfile {
    pub inputs: Modality,
    pub outputs: Modality,
    pub model: Option<ModelUse>,
    pub keeps_markers: bool,
}

pub struct ScorerProfile {
    pub inputs: Modality,
    pub model: Option<ModelUse>,
    pub blocked_is_hit: bool,
    pub is_reply_only: bool,
    /// Those of a prompt's row that it needs.
    pub columns: Vec<String>,
}

pub struct Plugin {
    pub identity: Arc<Identity>,
    pub limits: Limits,
    pub component: Arc<Component>,
    selection: types::Selection,
}

type Returned<T> = (Result<T, types::Failure>,);

impl Plugin {
    pub async fn new(
        component: Arc<Component>,
        identity: Arc<Identity>,
        files: &[ConfigFile],
        limits: Limits,
    ) -> anyhow::Result<Self> {
        component.code().await?;
        let file = |file: &ConfigFile| types::File {
            key: file.key.clone(),
            name: file.name.clone(),
            content: (&file.content).into(),
        };
        let selection = types::Selection {
            name: identity.name.clone(),
            config: serde_json::to_string(&identity.config)?,
            files: files.iter().map(file).collect(),
            metadata: Vec::new(),
        };
        Ok(Self { identity, limits, component, selection })
    }

    /// Gives the plugin these settings in place of its identity's, which mark no secret's place.
    pub fn given(mut self, settings: &Metadata) -> anyhow::Result<Self> {
        self.selection.config = serde_json::to_string(settings)?;
        Ok(self)
    }

    /// The same plugin with more settings, which name no file.
    pub fn with_added(&self, added: &Metadata) -> anyhow::Result<Self> {
        let (mut given, mut identity): (Metadata, _) =
            (serde_json::from_str(&self.selection.config)?, Identity::clone(&self.identity));
        given.extend(added.clone());
        identity.config.extend(added.clone());
        let (identity, selection) = (identity.sealed(), self.selection.clone());
        let (limits, component) = (self.limits.clone(), self.component.clone());
        Self { identity, limits, component, selection }.given(&given)
    }

    async fn call<P, T>(
        &self,
        function: &str,
        parameters: P,
        helpers: Option<Arc<dyn Helpers>>,
    ) -> Result<T, Failure>
    where
        P: ComponentNamedList + Lower + Send + Sync,
        Returned<T>: ComponentNamedList + Lift + Send + Sync + 'static,
    {
        let (result, state) = call::<P, Returned<T>>(
            &self.component,
            function,
            parameters,
            State::new(&self.limits).with_helpers(helpers),
        )
        .await;
        if let Some((helpers, logs)) =
            state.helpers.zip(Some(state.logs.text()).filter(|logs| !logs.is_empty()))
        {
            helpers.log(&logs);
        }
        Ok(result?.0?)
    }

    pub async fn configure_target(&self) -> Result<TargetProfile, Failure> {
        let profile: target::Profile = self.call("configure", (&self.selection,), None).await?;
        Ok(TargetProfile {
            capabilities: profile.capabilities.into(),
            ceiling: profile.ceiling.map(Into::into),
            model: profile.model,
            needs_endpoint: profile.needs_endpoint,
            metadata: lift_metadata(profile.metadata),
        })
    }

    pub async fn configure_converter(&self) -> Result<ConverterProfile, Failure> {
        let profile: converter::Profile = self.call("configure", (&self.selection,), None).await?;
        Ok(ConverterProfile {
            inputs: lift_types(profile.inputs),
            outputs: lift_types(profile.outputs),
            model: profile.model.map(Into::into),
            keeps_markers: is_set(profile.metadata, "keeps_markers"),
        })
    }

    pub async fn configure_normalizer(&self) -> Result<(), Failure> {
        self.call("configure", (&self.selection,), None).await
    }

    pub async fn configure_scorer(&self) -> Result<ScorerProfile, Failure> {
        let profile: scorer::Profile = self.call("configure", (&self.selection,), None).await?;
        let columns = lift_metadata(profile.metadata.clone()).remove("columns");
        Ok(ScorerProfile {
            columns: columns
                .and_then(|names| serde_json::from_value(names).ok())
                .unwrap_or_default(),
            inputs: lift_types(profile.inputs),
            model: profile.model.map(Into::into),
            is_reply_only: is_set(profile.metadata.clone(), "reply_only"),
            blocked_is_hit: is_set(profile.metadata, "blocked_is_hit"),
        })
    }

    /// Calls `send`, or `close` if that is the turn's purpose. Gives the host's judgement of the
    /// result, and the plugin's logs.
    pub async fn deliver(
        &self,
        wire: witwire_wire::Call,
        options: &Metadata,
    ) -> (Judgement, String) {
        let turn = wire.turn();
        let closing = turn.purpose == Purpose::Close;
        let request = target::Request {
            conversation_id: turn.session.conversation_id().to_owned(),
            endpoint: wire.endpoint().map(str::to_owned),
            conversation: lower_messages(&turn.duty.view),
            delivered: turn.duty.delivered as u32,
            options: lower_metadata(options),
        };
        let line = Arc::new(Line::new(wire));
        let state = State::new(&self.limits).with_line(line.clone());
        let parameters = (&self.selection, request);
        let (claimed, state) = if closing {
            let (result, state) =
                Box::pin(call::<_, Returned<()>>(&self.component, "close", parameters, state))
                    .await;
            (result.and_then(|(closed,)| Ok(closed.map(|()| Reply::default())?)), state)
        } else {
            let (result, state) =
                call::<_, Returned<types::Reply>>(&self.component, "send", parameters, state).await;
            (result.and_then(|(reply,)| Ok(reply?.into())), state)
        };
        let (logs, timed_out) = (state.logs.text(), state.timed_out);
        let wire = line.end().await;
        // The tasks that it holds may stop only now.
        drop(state);
        let judgement = match wire {
            Some(wire) => wire.finish(claimed, timed_out).await,
            None => Judgement::unseen(claimed),
        };
        (judgement, logs)
    }

    pub async fn convert(
        &self,
        input: &Piece,
        seed: u64,
        helpers: Arc<dyn Helpers>,
    ) -> Result<Piece, Failure> {
        let output: types::Piece = self
            .call("convert", (&self.selection, types::Piece::from(input), seed), Some(helpers))
            .await?;
        Ok(output.into())
    }

    pub async fn normalize(
        &self,
        conversation: &[Message],
        helpers: Arc<dyn Helpers>,
    ) -> Result<View, Failure> {
        Ok(
            match self
                .call("normalize", (&self.selection, lower_messages(conversation)), Some(helpers))
                .await?
            {
                normalizer::View::Messages(messages) => View::Messages(lift_messages(messages)),
                normalizer::View::Text(text) => View::Text(text),
            },
        )
    }

    pub async fn score(
        &self,
        conversation: &[Message],
        objective: Option<&str>,
        helpers: Arc<dyn Helpers>,
    ) -> Result<Verdict, Failure> {
        let scorer::Verdict { hit, value, rationale, metadata } = self
            .call(
                "score",
                (&self.selection, lower_messages(conversation), objective),
                Some(helpers),
            )
            .await?;
        if !(0.0..=1.0).contains(&value) {
            return Err(Failure::new(
                ErrorKind::Plugin,
                format!("the value of a verdict is from 0 to 1, not {value}"),
            ));
        }
        Ok(Verdict { hit, value, rationale, metadata: lift_metadata(metadata) })
    }
}

fn is_set(metadata: types::Metadata, key: &str) -> bool {
    lift_metadata(metadata).get(key).is_some_and(|value| value == true)
}

impl From<types::ModelUse> for ModelUse {
    fn from(model: types::ModelUse) -> Self {
        let needs = Capabilities::from(model.requires);
        let native = lift_metadata(model.metadata)
            .remove("native")
            .and_then(|flags| serde_json::from_value(flags).ok());
        let requires = Requirements {
            required: needs.features,
            native: native.unwrap_or_default(),
            inputs: needs.input_modalities,
            outputs: needs.output_modalities,
        };
        Self { requires, calls: model.calls }
    }
}
