"""Any Hugging Face image-text model with a chat template, loaded from a folder."""

import json
import os
from collections.abc import Sequence
from pathlib import Path

import torch
from proactiveval_sdk import Frame
from torch_device import DEVICE
from transformers import AutoModelForImageTextToText, AutoProcessor

DTYPE = os.environ.get("DTYPE", "auto")
# Tiling a small frame multiplies the work and shows the model nothing more.
PROCESSOR_OPTIONS = json.loads(os.environ.get("PROCESSOR_OPTIONS", '{"do_image_splitting": false}'))


class TransformersModel:
    def __init__(self, folder: Path) -> None:
        if not (folder / "config.json").exists():
            raise SystemExit(
                f"{folder} holds no model. Run: python3 fetch_weights.py MODEL {folder}"
            )
        self.processor = AutoProcessor.from_pretrained(folder, **PROCESSOR_OPTIONS)
        self.model = AutoModelForImageTextToText.from_pretrained(folder, dtype=DTYPE).to(DEVICE)

    def __call__(self, prompt: str, frames: Sequence[Frame], max_tokens: int) -> str:
        # A user's words must not be read as one of the model's own markers, such as <image>.
        for marker in self.processor.tokenizer.all_special_tokens:
            prompt = prompt.replace(marker, " ")
        content = [{"type": "image", "image": frame.image()} for frame in frames]
        inputs = self.processor.apply_chat_template(
            [{"role": "user", "content": [*content, {"type": "text", "text": prompt}]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(DEVICE, self.model.dtype)
        with torch.inference_mode():
            tokens = self.model.generate(**inputs, max_new_tokens=max_tokens, do_sample=False)
        answer = tokens[0, inputs["input_ids"].shape[1] :]
        return str(self.processor.decode(answer, skip_special_tokens=True))
