"""Fine-tune MiniLM with LoRA and Hugging Face's Trainer on Banking77, and certify its error rate.

    python examples/lora_banking77.py FILE [--rows 3000] [--epochs 2]

FILE is a CSV with the columns `text` and `label`. Banking77 (PolyAI; Casanueva et al. 2020;
CC BY 4.0) has 13,083 questions in 77 intents. Needs the torch extra, and
`pip install transformers peft datasets accelerate`. The first run downloads the model (90 MB).
"""

import argparse
import tempfile

import polars as pl
import torch
import transformers
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from torch.utils.data import DataLoader

from riskcert.torch import fit

NAME = "sentence-transformers/all-MiniLM-L6-v2"

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("file")
parser.add_argument("--rows", type=int, default=3000)
parser.add_argument("--epochs", type=int, default=2)
arguments = parser.parse_args()

table = pl.read_csv(arguments.file).select("text", label=pl.col("label").rank("dense") - 1)
classes = table["label"].n_unique()
table = table.sample(min(arguments.rows, len(table)), shuffle=True, seed=0)
tokenizer = transformers.AutoTokenizer.from_pretrained(NAME)
rows = Dataset.from_dict({**tokenizer(table["text"].to_list()), "label": table["label"].to_list()})
collator = transformers.DataCollatorWithPadding(tokenizer)

torch.manual_seed(0)
base = transformers.AutoModelForSequenceClassification.from_pretrained(NAME, num_labels=classes)
adapter = LoraConfig(task_type="SEQ_CLS", r=8, lora_alpha=16, target_modules=["query", "value"])


def train_prior(model, own_rows):
    with tempfile.TemporaryDirectory() as folder:
        settings = transformers.TrainingArguments(
            folder,
            num_train_epochs=arguments.epochs,
            per_device_train_batch_size=16,
            learning_rate=5e-3,
            warmup_steps=20,
            save_strategy="no",
            report_to=[],
        )
        transformers.Trainer(model, settings, collator, own_rows).train()


# Declaring "none" says that MiniLM's pretraining held none of these questions.
model, certificate = fit(
    get_peft_model(base, adapter),
    DataLoader(rows, collate_fn=collator),
    prior_data="none",
    train_prior=train_prior,
    predictor="draw",
    epochs=1,
)
print(certificate)
for topic, text in certificate.notes.items():
    print(f"{topic}: {text}")
