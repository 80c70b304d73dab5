"""Any Hugging Face model that embeds both texts and pictures, such as CLIP or SigLIP."""

from pathlib import Path

import torch
from proactiveval_sdk import Frame
from torch_device import DEVICE
from transformers import AutoModel, AutoProcessor


class TransformersEmbedder:
    def __init__(self, folder: Path) -> None:
        self.processor = AutoProcessor.from_pretrained(folder)
        self.model = AutoModel.from_pretrained(folder).to(DEVICE)

    @torch.inference_mode()
    def text(self, text: str) -> list[float]:
        # SigLIP was trained on texts padded to their full length.
        inputs = self.processor(
            text=[text], padding="max_length", truncation=True, return_tensors="pt"
        )
        return list(self.model.get_text_features(**inputs.to(DEVICE)).pooler_output[0].tolist())

    @torch.inference_mode()
    def frame(self, frame: Frame) -> list[float]:
        inputs = self.processor(images=[frame.image()], return_tensors="pt")
        return list(self.model.get_image_features(**inputs.to(DEVICE)).pooler_output[0].tolist())
