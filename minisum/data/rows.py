"""BERT's input for one text or two: [CLS] first [SEP] second [SEP]."""

from minisum.tokenizer import Tokenizer


def pair_row(tokenizer: Tokenizer, first: list[int], second: list[int], max_tokens: int) -> dict[str, list[int]]:
    """Where the two are too long, the longer one loses its end first."""
    room = max_tokens - (3 if second else 2)
    first = [tokenizer.start_id, *first[: max(room - len(second), room // 2)], tokenizer.end_id]
    second = [*second[: max_tokens - len(first) - 1], tokenizer.end_id] if second else []
    return {"tokens": first + second, "segments": [0] * len(first) + [1] * len(second)}
