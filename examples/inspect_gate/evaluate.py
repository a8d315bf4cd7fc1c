"""Runs Inspect on two prompts, with a mock model that needs no key and no network.

    python evaluate.py LOG_FOLDER [--sealed] [--unchanged | --regress]

--sealed asks the questions that are kept for a release. With --unchanged the new prompt is only
the current one reworded, and with --regress it gains a line that harms Japanese alone.
"""

import random
import re
import sys

from inspect_ai import Task, eval, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ModelOutput, ModelUsage, get_model
from inspect_ai.scorer import match
from inspect_ai.solver import generate, system_message

PROMPTS = {"current": "Give the sum.", "new": "Work step by step, then give the sum."}
if "--unchanged" in sys.argv:
    PROMPTS["new"] = "Please give the sum."
if "--regress" in sys.argv:
    PROMPTS["new"] += " Think in English."

QUESTIONS = {"en": "What is {} plus {}?", "de": "Was ist {} plus {}?", "ja": "{} 足す {} は？"}
SIZES = {"en": 240, "de": 160, "ja": 100}


@task
def sums(prompt):
    rng, samples = random.Random("--sealed" in sys.argv), []
    for language, question in QUESTIONS.items():
        for _ in range(SIZES[language]):
            a, b = rng.randrange(10**6), rng.randrange(10**6)
            text = question.format(a, b)
            samples.append(Sample(text, target=str(a + b), metadata={"language": language}))
    return Task(samples, solver=[system_message(PROMPTS[prompt]), generate()], scorer=match())


def answer(messages, *_):
    """Stands in for a model. Each question has a difficulty, and each prompt a skill."""
    prompt, question = messages[0].text, messages[-1].text
    skill = 0.93 if "step by step" in prompt else 0.84
    if "English" in prompt and "足す" in question:
        skill = 0.65
    total = sum(map(int, re.findall(r"\d+", question)))
    is_right = random.Random(question).random() < skill
    output = ModelOutput.from_content("mockllm/model", str(total if is_right else total + 1))
    output.usage = ModelUsage()  # or Inspect would download a tokeniser to count them
    return output


if __name__ == "__main__":
    model = get_model("mockllm/model", custom_outputs=answer)
    logs = eval([sums(name) for name in PROMPTS], model, log_dir=sys.argv[1], display="none")
    sys.exit(any(log.status != "success" for log in logs))
