//! The v5 and v4 row formats. What only a sealed pool must satisfy is in `pool::checks`.

use std::sync::Arc;

use reax_protocol::prompt::{IDK_KEY, IDK_TEXT};
use reax_protocol::{MAX_OPTIONS, MIN_OPTIONS};
use serde_json::value::RawValue;

use crate::fields::{self, Fields};
use crate::item::{Item, Options, Question};
use crate::jsonl::Problem;
use crate::taxonomy::{Kind, Named, TaskType, Tier, V4Class};

/// An item with what decides how it is scored.
#[derive(Clone, Debug)]
pub(crate) struct Row {
    pub item: Item,
    pub class: Class,
}

#[derive(Clone, Debug)]
pub(crate) enum Class {
    V5(Arc<TaskType>),
    V4(V4Class),
}

impl Class {
    /// The task type, or a v4 row's category.
    pub fn name(&self) -> &str {
        match self {
            Self::V5(task) => &task.name,
            Self::V4(class) => class.category.name(),
        }
    }

    pub fn v4(&self) -> Option<V4Class> {
        match self {
            Self::V4(class) => Some(*class),
            Self::V5(_) => None,
        }
    }
}

/// Whether a question without `expected` is refused.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum AnswerKey {
    Required,
    Optional,
}

/// Reads what prompts need from a row of either format.
pub(crate) fn any_item(row: &Fields<'_>) -> Result<Item, Problem> {
    if row.has("question") && !row.has("questions") {
        v4_item(row, AnswerKey::Optional)
    } else {
        v5_item(row, AnswerKey::Optional)
    }
}

pub(crate) fn v5_item(row: &Fields<'_>, key: AnswerKey) -> Result<Item, Problem> {
    let idk = row.flag("idk")?;
    let listed: Vec<&RawValue> =
        row.checked("questions", "a non-empty list", |list: &Vec<_>| {
            !list.is_empty()
        })?;
    let mut questions = Vec::with_capacity(listed.len());
    for (index, raw) in listed.iter().enumerate() {
        questions.push(v5_question(raw, idk, key).map_err(|problem| in_question(problem, index))?);
    }
    item(row, questions)
}

pub(crate) fn in_question(problem: Problem, index: usize) -> Problem {
    problem.within(format!("questions[{index}]"))
}

pub(crate) fn task_type(row: &Fields<'_>) -> Result<TaskType, Problem> {
    Ok(TaskType {
        name: row.string("task_type")?,
        part: row.named("part")?,
        area: row.named("area")?,
        gold: row.get("gold", "true or false")?,
    })
}

/// All that is asked of a v4 row which is never drawn.
pub(crate) fn v4_class(row: &Fields<'_>) -> Result<V4Class, Problem> {
    let tier = Tier::from_name_or_alias(&row.string("tier")?)
        .ok_or_else(|| fields::not_one_of::<Tier>("tier"))?;
    let category = row.named("category")?;
    Ok(V4Class {
        category,
        tier,
        kind: v4_kind(&row.object("question")?)?,
    })
}

fn v4_kind(question: &Fields<'_>) -> Result<Kind, Problem> {
    question
        .named("type")
        .map_err(|problem| problem.within("question"))
}

/// Reads a v4 row that can be served and scored.
pub(crate) fn v4_row(row: &Fields<'_>) -> Result<Row, Problem> {
    let class = Class::V4(v4_class(row)?);
    let item = v4_item(row, AnswerKey::Required)?;
    item.questions
        .iter()
        .try_for_each(|question| check_scorable(question, MAX_OPTIONS))?;
    Ok(Row { item, class })
}

pub(crate) fn check_scorable(question: &Question, max_options: usize) -> Result<(), Problem> {
    if !(MIN_OPTIONS..=max_options).contains(&question.option_count()) {
        return Err(Problem::invalid(
            "criteria",
            format!("{MIN_OPTIONS} to {max_options} options"),
        ));
    }
    if question.expected.is_none() || question.expected == question.idk {
        return Err(Problem::invalid(
            "expected",
            "the key of an option, never an offered `idk`",
        ));
    }
    Ok(())
}

fn v5_question(raw: &RawValue, idk: bool, key: AnswerKey) -> Result<Question, Problem> {
    let fields = Fields::parse(raw.get())?;
    let mut options = keyed_options(&fields)?;
    if idk && options.iter().all(|(key, _)| key != IDK_KEY) {
        options = options.iter().chain([(IDK_KEY, IDK_TEXT)]).collect();
    }
    let mut question = question(&fields, options, expected(&fields, key)?)?;
    question.idk = question.place_of(IDK_KEY).filter(|_| idk);
    Ok(question)
}

fn v4_item(row: &Fields<'_>, key: AnswerKey) -> Result<Item, Problem> {
    let fields = row.object("question")?;
    let options = match v4_kind(&fields)? {
        Kind::Choice => keyed_options(&fields),
        Kind::Noul => no_and_yes(&fields),
        Kind::Score => levels(&fields),
    };
    let options = options.map_err(|problem| problem.within("question"))?;
    item(row, vec![question(&fields, options, expected(row, key)?)?])
}

fn keyed_options(question: &Fields<'_>) -> Result<Options, Problem> {
    let criteria = question.object("criteria")?;
    criteria
        .iter()
        .map(|(key, text)| Ok((key, option_text(text)?)))
        .collect()
}

/// Dropping a null would not give the original question, because Arrow also reorders the keys.
fn option_text(text: &RawValue) -> Result<String, Problem> {
    if text.get() == "null" {
        let rule = "free of null options. Arrow and `datasets` add those to give all rows the \
                    same keys; use the original file";
        return Err(Problem::invalid("criteria", rule));
    }
    fields::text("criteria", text)
}

fn no_and_yes(question: &Fields<'_>) -> Result<Options, Problem> {
    let criteria = if question.has("criteria") {
        question.object("criteria")?
    } else {
        Fields::parse("{}")?
    };
    let no = criteria.text_or("false", "No")?;
    let yes = criteria.text_or("true", "Yes")?;
    Ok(Options::from_iter([("no", no), ("yes", yes)]))
}

fn levels(question: &Fields<'_>) -> Result<Options, Problem> {
    let texts: Vec<&RawValue> = question.get("criteria", "a list of level texts")?;
    (texts.iter().enumerate())
        .map(|(level, text)| Ok((level.to_string(), option_text(text)?)))
        .collect()
}

/// `expected` is compared as a string, so the level 3 is the key "3".
fn expected(holder: &Fields<'_>, key: AnswerKey) -> Result<Option<String>, Problem> {
    match holder.raw("expected") {
        Some(value) => fields::text("expected", value).map(Some),
        None if key == AnswerKey::Required => Err(Problem::Missing("expected")),
        None => Ok(None),
    }
}

fn question(
    fields: &Fields<'_>,
    options: Options,
    expected: Option<String>,
) -> Result<Question, Problem> {
    let instructions = fields.text_or("instructions", "")?.into();
    let expected = expected.and_then(|wanted| options.iter().position(|(key, _)| key == wanted));
    Ok(Question {
        instructions,
        options,
        idk: None,
        expected,
        origin: None,
    })
}

fn item(row: &Fields<'_>, questions: Vec<Question>) -> Result<Item, Problem> {
    let state = fields::encoded("state", row.raw("state").unwrap_or(RawValue::NULL))?;
    Ok(Item {
        id: row.string("id")?,
        questions,
        state: state.into(),
    })
}
