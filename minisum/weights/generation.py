"""The settings of a checkpoint's search, as transformers stores them in generation_config.json."""

from pathlib import Path

from minisum.messages import UserError
from minisum.weights.files import Json, read_json

# The keys of generation_config.json that our search follows, and those that would need another search.
SEARCH_KEYS = (
    "num_beams min_length max_length min_new_tokens max_new_tokens length_penalty no_repeat_ngram_size "
    "early_stopping decoder_start_token_id eos_token_id forced_bos_token_id forced_eos_token_id lines"
).split()
OTHER_SEARCHES = {
    "do_sample": False,
    "num_beam_groups": 1,
    "repetition_penalty": 1.0,
    "encoder_no_repeat_ngram_size": 0,
    "bad_words_ids": [],
    "suppress_tokens": [],
}


def read_generation(folder: Path, config: Json, pieces: int) -> Json:
    """Older checkpoints keep these settings in config.json."""
    path = folder / "generation_config.json"
    given = {key: value for key, value in (read_json(path) if path.exists() else config).items() if value is not None}
    for key, off in OTHER_SEARCHES.items():
        if given.get(key, off) != off:
            raise UserError(f"it asks for {key} = {given[key]!r}, which minisum's search lacks; remove that setting")
    settings = {key: given[key] for key in SEARCH_KEYS if key in given}
    for key, value in settings.items():
        if isinstance(value, list) and len(value) == 1:  # transformers allows several end tokens, and so a list
            settings[key] = value = value[0]
        lowest = {"num_beams": 1, "max_length": 2, "max_new_tokens": 1}.get(key, 0)
        fits = type(value) is int and lowest <= value < (pieces if key.endswith("_id") else 2**20)
        if key == "length_penalty":
            fits = type(value) in (int, float)
        if not (value in (True, False, "never") if key == "early_stopping" else fits):
            raise UserError(f"it gives {value!r} for {key}, which minisum's search cannot follow")
    return settings
