//! Rewrites the operators that minijinja cannot be taught as calls of functions that act as Python.

use minijinja::Error;
use minijinja::machinery::{Span, Token, tokenize};
use minijinja::syntax::SyntaxConfig;

/// `a % b` becomes a call of this, with both operands.
pub const MODULO: &str = "__modulo__";
/// Each operand of `~` goes through this.
pub const STRING: &str = "__string__";

/// How a token bounds an operand.
#[derive(Clone, Copy, PartialEq)]
enum Class {
    Open,
    Close,
    /// It binds less tightly than `~`, or is no part of an expression.
    Loose,
    Tilde,
    /// It binds as tightly as `%`.
    Product,
    /// Part of an operand.
    Tight,
}

/// In the order in which those at one offset are made.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Edit {
    Close,
    Comma,
    OpenString,
    OpenModulo,
}

/// The text of a valid template, with its lines where they were. None if it has neither operator.
pub fn as_calls(text: &str, syntax: SyntaxConfig) -> Result<Option<String>, Error> {
    let tokens: Vec<(Token, Span)> = tokenize(text, false, syntax).collect::<Result<_, _>>()?;
    let classes = classify(&tokens);
    let start = |at: usize| tokens[at].1.start_offset as usize;
    let end = |at: usize| tokens[at].1.end_offset as usize;
    let mut edits = Vec::new();
    for (at, (token, _)) in tokens.iter().enumerate() {
        if !matches!(token, Token::Mod | Token::Tilde) {
            continue;
        }
        let is_modulo = matches!(token, Token::Mod);
        let first = at - extent(classes[..at].iter().rev(), Class::Close, true);
        let last = at + extent(classes[at + 1..].iter(), Class::Open, !is_modulo);
        edits.push((end(last), Edit::Close));
        if is_modulo {
            edits.extend([(start(first), Edit::OpenModulo), (start(at), Edit::Comma)]);
            continue;
        }
        edits.push((start(at + 1), Edit::OpenString));
        if classes[first - 1] != Class::Tilde {
            edits.extend([(start(first), Edit::OpenString), (end(at - 1), Edit::Close)]);
        }
    }
    edits.sort();

    let (mut rewritten, mut copied) = (String::new(), 0);
    for (offset, edit) in &edits {
        rewritten += &text[copied..*offset];
        copied = offset + usize::from(*edit == Edit::Comma);
        match edit {
            Edit::Close => rewritten.push(')'),
            Edit::Comma => rewritten.push(','),
            Edit::OpenString => rewritten.extend([" ", STRING, "("]),
            Edit::OpenModulo => rewritten.extend([" ", MODULO, "("]),
        }
    }
    Ok((!edits.is_empty()).then(|| rewritten + &text[copied..]))
}

/// How many of these tokens, which lead away from an operator, are its operand.
fn extent<'a>(
    classes: impl Iterator<Item = &'a Class>,
    inward: Class,
    takes_products: bool,
) -> usize {
    let mut depth = 0;
    let belongs = |class: &&Class| match **class {
        class if class == inward => {
            depth += 1;
            true
        }
        Class::Open | Class::Close => {
            depth -= 1;
            depth >= 0
        }
        Class::Tight => true,
        Class::Product => depth > 0 || takes_products,
        Class::Loose | Class::Tilde => depth > 0,
    };
    classes.take_while(belongs).count()
}

fn classify(tokens: &[(Token, Span)]) -> Vec<Class> {
    let mut classes = Vec::with_capacity(tokens.len());
    let mut previous = &Token::BlockEnd;
    for (token, _) in tokens {
        let follows_operand = classes.last() == Some(&Class::Close)
            || (classes.last() == Some(&Class::Tight)
                && !matches!(previous, Token::Pow | Token::Minus));
        classes.push(match (previous, token) {
            (_, Token::ParenOpen | Token::BracketOpen | Token::BraceOpen) => Class::Open,
            (_, Token::ParenClose | Token::BracketClose | Token::BraceClose) => Class::Close,
            (_, Token::Mul | Token::Div | Token::FloorDiv | Token::Mod) => Class::Product,
            (_, Token::Tilde) => Class::Tilde,
            (Token::BlockStart, _) => Class::Loose,
            // The name of an attribute, a filter or a test may be a keyword.
            (Token::Dot | Token::Pipe | Token::Ident("is"), Token::Ident(_)) => Class::Tight,
            (_, Token::Ident("and" | "or" | "not" | "in" | "if" | "else" | "recursive")) => {
                Class::Loose
            }
            (_, Token::Minus) if !follows_operand => Class::Tight,
            (_, Token::Ident(_) | Token::Str(_) | Token::String(_))
            | (_, Token::Int(_) | Token::Int128(_) | Token::Float(_))
            | (_, Token::Dot | Token::Pipe | Token::Pow) => Class::Tight,
            _ => Class::Loose,
        });
        previous = token;
    }
    classes
}
