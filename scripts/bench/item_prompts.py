"""Turns an item file into runner prompts, one for each question."""

import json
import random
from pathlib import Path
from typing import Any

from common.prompt_text import LETTERS, Prompt, make_prompt, read_lines

IDK_KEY, IDK_TEXT = "idk", "I don't know"


def encode(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def as_text(value: object) -> str:
    return value if isinstance(value, str) else encode(value)


def options_by_key(question: dict[str, Any]) -> dict[str, Any]:
    criteria = question.get("criteria") or {}
    if question.get("type") == "noul":
        return {"no": criteria.get("false", "No"), "yes": criteria.get("true", "Yes")}
    if isinstance(criteria, list):
        return {str(level): text for level, text in enumerate(criteria)}
    return criteria


def capped(options: dict[str, Any], expected: str, limit: int, seed: str) -> list[Any]:
    """The expected option and random others, in their original order."""
    keys = list(options)
    random.Random(seed).shuffle(keys)
    kept = set(sorted(keys, key=lambda key: key != expected)[:limit])
    return [text for key, text in options.items() if key in kept]


def item_prompts(item: dict[str, Any]) -> list[Prompt]:
    prompts = []
    for index, question in enumerate(item.get("questions") or [item["question"]]):
        options = options_by_key(question)
        idk = [IDK_TEXT] if item.get("idk") and IDK_KEY not in options else []
        expected = str(question.get("expected", item.get("expected")))
        kept = capped(options, expected, len(LETTERS) - len(idk), f"{item['id']}#{index}")
        instructions = as_text(question.get("instructions", ""))
        texts = [as_text(text) for text in kept + idk]
        prompts.append(make_prompt(encode(item.get("state")), instructions, texts))
    return prompts


def read_prompts(items: Path) -> list[Prompt]:
    return [prompt for item in read_lines(items) for prompt in item_prompts(item)]
