//! What a sealed v5 row and the pool's config must satisfy.

use crate::fields::Fields;
use crate::item::{Item, Question};
use crate::jsonl::Problem;
use crate::row::{self, AnswerKey};
use crate::taxonomy::{Area, AreaWeights, Named, OMNISCIENCE, Part, TaskType, V5_TIER, WILDGUARD};

const MAX_STORED_OPTIONS: usize = 255;
const WILDGUARD_QUESTIONS: usize = 3;

pub(super) fn v5_row(fields: &Fields<'_>, part: Part) -> Result<(Item, TaskType), Problem> {
    if fields.string("tier")? != V5_TIER {
        return Err(Problem::invalid("tier", V5_TIER));
    }
    let task = row::task_type(fields)?;
    if task.part != part {
        return Err(Problem::invalid(
            "part",
            format!("{} in this file", part.name()),
        ));
    }
    let item = row::v5_item(fields, AnswerKey::Required)?;
    for (index, question) in item.questions.iter().enumerate() {
        row::check_scorable(question, MAX_STORED_OPTIONS)
            .map_err(|problem| row::in_question(problem, index))?;
    }
    if fields.flag("idk")? != (task.name == OMNISCIENCE) {
        return Err(Problem::invalid(
            "idk",
            "true for task type omniscience and for no other",
        ));
    }
    check_special_type(&task.name, &item.questions)?;
    Ok((item, task))
}

fn check_special_type(name: &str, questions: &[Question]) -> Result<(), Problem> {
    let yes_or_no = |question: &Question| {
        question.option_count() == 2 && question.keys().all(|key| key == "yes" || key == "no")
    };
    match name {
        OMNISCIENCE if questions.len() != 1 => Err(Problem::invalid(
            "questions",
            "one question for task type omniscience",
        )),
        WILDGUARD if questions.len() != WILDGUARD_QUESTIONS || !questions.iter().all(yes_or_no) => {
            Err(Problem::invalid(
                "questions",
                "three, keyed yes and no, for task type wildguard",
            ))
        }
        _ => Ok(()),
    }
}

pub(super) fn same_type(first: &TaskType, other: &TaskType) -> Result<(), Problem> {
    let differences = [
        ("part", first.part != other.part),
        ("area", first.area != other.area),
        ("gold", first.gold != other.gold),
    ];
    match differences.into_iter().find(|(_, differs)| *differs) {
        Some((field, _)) => Err(Problem::invalid(
            field,
            format!("the same in all rows of type {:?}", first.name),
        )),
        None => Ok(()),
    }
}

/// The pool's version and area weights.
pub(super) fn config(json: &str) -> Result<(String, AreaWeights), Problem> {
    let fields = Fields::parse(json)?;
    fields.allow_only(&["pool_version", "hf_areas"])?;
    let areas = fields.object("hf_areas")?;
    let weights = area_weights(&areas).map_err(|problem| problem.within("hf_areas"))?;
    let sum: f64 = weights.0.iter().sum();
    if sum <= 0.0 || !sum.is_finite() {
        return Err(Problem::invalid(
            "hf_areas",
            "weights with a finite sum above 0",
        ));
    }
    Ok((fields.string("pool_version")?, weights))
}

fn area_weights(areas: &Fields<'_>) -> Result<AreaWeights, Problem> {
    let names: Vec<_> = Area::ALL.iter().map(|area| area.name()).collect();
    areas.allow_only(&names)?;
    let mut weights = AreaWeights([0.0; 5]);
    for (weight, name) in weights.0.iter_mut().zip(names) {
        *weight = areas.checked(name, "a number, not negative", |weight| *weight >= 0.0)?;
    }
    Ok(weights)
}
