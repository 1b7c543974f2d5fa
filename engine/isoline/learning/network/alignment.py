"""The embedding space shared by ECG and clinical text (equations 8 and 9)."""

from torch import Tensor, nn
from torch.nn import functional

BERT_DIM = 768


class TextAlignment(nn.Module):
    def __init__(self, ecg_dim: int, text_dim: int) -> None:
        super().__init__()
        self.ecg_projection = nn.Linear(ecg_dim, text_dim)
        self.english_projection = nn.Linear(BERT_DIM, text_dim, bias=False)
        # Reports are embedded by multilingual BERT, which has a different embedding space.
        self.report_projection = nn.Linear(BERT_DIM, text_dim, bias=False)

    def project_ecg(self, representation: Tensor) -> Tensor:
        return functional.normalize(self.ecg_projection(representation), dim=-1)

    def project_english(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(self.english_projection(embeddings), dim=-1)

    def project_reports(self, embeddings: Tensor) -> Tensor:
        return functional.normalize(self.report_projection(embeddings), dim=-1)
