import shutil

import numpy as np
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from isoline.analysis.explanation.descriptions import load_descriptions
from isoline.learning.datasets.ptbxl import read_table
from isoline.learning.training.text_embeddings import EMBEDDING_SIZE, embed_texts


def test_embed_texts_padded_or_cached_gives_same_vectors(tmp_path):
    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "st", "depression", "elevation"]
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=len(words), hidden_size=EMBEDDING_SIZE, num_hidden_layers=1, intermediate_size=8
    )
    BertModel(config).save_pretrained(tmp_path / "bert")
    BertTokenizer({word: index for index, word in enumerate(words)}).save_pretrained(tmp_path / "bert")
    texts, model = ["st elevation " * 5, "st depression"], str(tmp_path / "bert")
    batched = embed_texts(texts, model, tmp_path)
    np.testing.assert_allclose(batched[1], embed_texts(texts[1:], model, tmp_path)[0], atol=0.03)
    assert np.abs(batched[0] - batched[1]).max() > 0.3
    shutil.rmtree(tmp_path / "bert")
    np.testing.assert_array_equal(embed_texts(texts, model, tmp_path), batched)


def test_descriptions_scp_codes_exist_in_ptbxl(data):
    codes = {row[""] for row in read_table(data / "ptb-xl" / "scp_statements.csv")}
    assert {code for description in load_descriptions() for code in description.scp_codes} <= codes
