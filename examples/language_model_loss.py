"""Certify distilgpt2's log loss on a collection of documents.

    python examples/language_model_loss.py FILE [--rows 500]

FILE is a CSV with a column `text`, such as the questions of GSM8K (OpenAI; MIT). Needs the torch
extra, and `pip install transformers`. The first run downloads the model (350 MB).
"""

import argparse
import math

import polars as pl
from torch.utils.data import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer, DataCollatorForLanguageModeling

from riskcert.torch import Loss, certify_holdout

NAME = "distilbert/distilgpt2"

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("--rows", type=int, default=500)
arguments = parser.parse_args()

texts = pl.read_csv(arguments.file)["text"]
texts = texts.sample(min(arguments.rows, len(texts)), shuffle=True, seed=0)
tokenizer = AutoTokenizer.from_pretrained(NAME, pad_token="<|endoftext|>")
rows = [tokenizer(tokenizer.bos_token + text, truncation=True) for text in texts]
# This collator pads the rows, and adds their tokens as labels.
loader = DataLoader(rows, collate_fn=DataCollatorForLanguageModeling(tokenizer, mlm=False))

# GSM8K was written after distilgpt2 was trained, so the model saw none of it.
model, loss = AutoModelForCausalLM.from_pretrained(NAME), Loss.next_token(len(tokenizer))
certificate = certify_holdout(model, loader, prior_data="none", loss=loss)
print(certificate)
print(f"On the sample it is {certificate.empirical_risk:.3f}.")
print(f"Guessing tokens at random would give {math.log(len(tokenizer)):.3f}.")
