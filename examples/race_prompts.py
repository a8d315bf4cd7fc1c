"""Race twelve prompts for FLAN-T5-small on a reading task, and certify the winner.

    python race_prompts.py [--examples N] [--out FOLDER]

Needs `pip install torch transformers`. The first run downloads the model (300 MB). Stop it at any
time: the same command resumes from its journal, and repeats no finished call.
"""

import argparse
import random
from pathlib import Path

from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

import riskcert

MODEL = "google/flan-t5-small"
PROMPTS = {
    "bare": "{story} {question}",
    "question-first": "{question} {story}",
    "q-and-a": "{story}\nQ: {question}\nA:",
    "context": "Context: {story}\nQuestion: {question}\nAnswer:",
    "squad": "question: {question} context: {story}",
    "read-this": "Read this and answer the question.\n\n{story}\n\n{question}",
    "one-word": "Answer in one word. {story} {question}",
    "extract": "Extract the answer from the text.\nText: {story}\nQuestion: {question}",
    "polite": "Please tell me: {question} Here is what I know: {story}",
    "expert": "You are an expert detective. {story} {question}",
    "steps": "{story} {question} Let's think step by step.",
    "latest": "{story} Go by the latest move. {question}",
}
NAMES = ["Anna", "Ben", "Clara", "David", "Emma", "Frank", "Grace", "Henry", "Julia", "Peter"]
PLACES = ["kitchen", "garden", "office", "library", "garage", "market", "station", "school"]
VERBS = ["went", "walked", "ran", "moved", "hurried"]


def draw_example(rng):
    """Three moves by two people, and a question on where one of them ended up."""
    people = rng.sample(NAMES, 2)
    moves = [(rng.choice(people), place) for place in rng.sample(PLACES, 3)]
    asked = rng.choice(moves)[0]
    return {
        "story": " ".join(f"{name} {rng.choice(VERBS)} to the {place}." for name, place in moves),
        "question": f"Where is {asked} now?",
        "answer": dict(moves)[asked],
    }


parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--examples", type=int, default=600)
parser.add_argument("--out", type=Path, default=Path("build/race_prompts"))
arguments = parser.parse_args()
arguments.out.mkdir(parents=True, exist_ok=True)
journal = arguments.out / "journal.jsonl"

rng = random.Random(0)  # the same examples each time, so that the journal fits them
examples = [draw_example(rng) for _ in range(arguments.examples)]
tokenizer, model = (
    AutoTokenizer.from_pretrained(MODEL),
    AutoModelForSeq2SeqLM.from_pretrained(MODEL),
)
calls = 0


def score(prompt, batch):
    """Whether each reply names the right place, and no other."""
    global calls
    calls += len(batch)
    texts = tokenizer([prompt.format(**each) for each in batch], return_tensors="pt", padding=True)
    tokens = model.generate(**texts, max_new_tokens=4, do_sample=False)
    replies = tokenizer.batch_decode(tokens, skip_special_tokens=True)
    return [
        [place for place in PLACES if place in reply.lower()] == [each["answer"]]
        for each, reply in zip(batch, replies, strict=True)
    ]


certificate = riskcert.race(
    score, PROMPTS, examples, batch=32, journal=journal, duplicates="independent"
)
certificate.save(arguments.out / "certificate.json")
riskcert.verify(certificate, data=journal)

whole, proof = len(PROMPTS) * len(examples), certificate.proofs[0]
needed = round(proof.share_scored() * whole)
print(certificate)
print(f"The winner is {PROMPTS[certificate.predictor.name]!r}.")
print(f"The race took {needed:,} of {whole:,} model calls, and this run made {calls:,} of them.")
for name, rows in proof.dropped().items():
    print(f"  {name} was dropped after {rows} examples")
