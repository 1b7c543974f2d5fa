"""Extracts the text of a PDF."""

import pypdfium2


def extract_page_texts(pdf):
    """`pdf` is bytes or a path. Whitespace is normalized."""
    with pypdfium2.PdfDocument(pdf) as document:
        return [" ".join(page.get_textpage().get_text_bounded().split()) for page in document]


def extract_text(pdf):
    return " ".join(extract_page_texts(pdf))
