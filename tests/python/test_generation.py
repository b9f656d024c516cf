import json
import threading

import numpy as np
import pytest
from support import ROOT, make_keys, on_a_cluster

import trefoil
from trefoil import Data

MODEL = ROOT / "tests/onnx/decoders/gpt2.onnx"
TEXT = json.loads(MODEL.with_suffix(".json").read_text())["texts"][1]
PROMPT, TOKENS = TEXT["prompt"], TEXT["tokens"]
SHORT = {"max_tokens": len(TOKENS), "prompt_length": 6}


@pytest.fixture(scope="module")
def plain():
    with trefoil.Session(MODEL, mode="plain", seed=1, progress=False) as session:
        yield session


@pytest.mark.parametrize("mode", ["plain", "sim", "local"])
def test_each_token_is_told_once_on_the_callers_thread(mode):
    told, seen = [], []

    def on_token(token):
        told.append((token, threading.current_thread()))

    with trefoil.Session(MODEL, mode=mode, progress=seen.append) as session:
        ids = session.generate(PROMPT, **SHORT, to=[1, 2], on_token=on_token)
    assert (ids.dtype, ids.tolist()) == (np.int64, TOKENS)
    assert told == [(token, threading.current_thread()) for token in TOKENS]
    assert [progress.done for progress in seen] == list(range(1, len(TOKENS) + 1))
    assert str(seen[2]).startswith("token 3 of 8")


def test_any_vector_is_a_prompt(plain, tmp_path):
    np.save(tmp_path / "ids.npy", PROMPT)
    for prompt in np.array([PROMPT], np.int32), tmp_path / "ids.npy", Data(PROMPT, owner=2):
        assert plain.generate(prompt, **SHORT).tolist() == TOKENS


@pytest.mark.parametrize("stop", [TOKENS[2], np.int64(TOKENS[2]), {TOKENS[3], TOKENS[2]}])
def test_stop_is_one_id_or_several(plain, stop):
    assert plain.generate(PROMPT, **SHORT, stop=stop).tolist() == TOKENS[:3]


def test_a_temperature_of_zero_is_greedy_and_any_other_draws(plain):
    assert plain.generate(PROMPT, **SHORT, temperature=0, top_k=20).tolist() == TOKENS
    assert plain.generate(PROMPT, **SHORT, temperature=9, top_k=1).tolist() == TOKENS
    for sampling in {"temperature": 2}, {"top_k": 20}:
        assert plain.generate(PROMPT, **SHORT, **sampling).tolist() != TOKENS


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        ({"prompt": None}, "cannot be None"),
        ({"prompt": []}, "1 to 8192 tokens"),
        ({"prompt": [PROMPT, PROMPT]}, "one vector"),
        ({"max_tokens": 0}, "max_tokens must be from 1"),
        ({"max_tokens": None}, "when to stop"),
        ({"temperature": "hot"}, "must be a number"),
        ({"temperature": -1}, "not negative"),
        ({"stop": "end"}, "stop token must be a whole number"),
        ({"stop": 24}, "tokens are 0 to 23"),
        ({"on_token": []}, "must be a function"),
    ],
)
def test_a_refusal_leaves_the_session_usable(plain, mistake, words):
    with pytest.raises(trefoil.InputError, match=words):
        plain.generate(**{"prompt": PROMPT} | SHORT | mistake)
    assert plain.generate(PROMPT, **SHORT).tolist() == TOKENS


def test_on_a_cluster_only_a_recipient_hears_of_tokens(tmp_path):
    def program(parties, number):
        told = []
        with trefoil.Session(MODEL, mode=parties, progress=False) as session:
            with pytest.raises(trefoil.InputError if number == 1 else trefoil.PeerError):
                session.generate("text" if number == 1 else None, **SHORT, to=2)
            prompt = PROMPT if session.plays(1) else None
            ids = session.generate(prompt, **SHORT, to=2, on_token=told.append)
        return ids if ids is None else ids.tolist(), told

    results = on_a_cluster(make_keys(tmp_path / "keys"), program)
    assert results == [(None, []), (None, []), (TOKENS, TOKENS)]


def test_cost_check_and_calibrate(plain, tmp_path):
    formats = tmp_path / "formats.json"
    assert plain.check(prompt=PROMPT)["outcome"] == "agrees"
    plain.calibrate(prompt=PROMPT + TOKENS, save=formats)
    with trefoil.Session(MODEL, mode="sim", formats=formats, progress=False) as session:
        cost = session.cost(prompt=Data(PROMPT, owner=2), **SHORT)
        assert session.generate(Data(PROMPT, owner=2), **SHORT).tolist() == TOKENS
        assert cost["bytes"] == session.report["bytes"]
    assert plain.cost(max_tokens=1)["prompt_length"] == 32
    with pytest.raises(trefoil.InputError, match="no input_feed"):
        plain.cost(PROMPT, max_tokens=1)
