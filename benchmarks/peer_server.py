"""The peer's cross-encoder behind a plain FastAPI route."""

import sys
import threading

from fastapi import FastAPI
from sentence_transformers import CrossEncoder

from likewise.server.site import address_of, listening, run

from .splits import MAX_LENGTH

app, model = FastAPI(), CrossEncoder(sys.argv[1], num_labels=1, max_length=MAX_LENGTH)
# Its tokenizer isn't safe across threads.
one_at_a_time = threading.Lock()


@app.post("/predict")
def predict(body: dict[str, list[tuple[str, str]]]) -> list[float]:
    with one_at_a_time:
        return model.predict(body["pairs"]).tolist()


with listening("127.0.0.1", 0) as held:
    print(address_of(held), flush=True)
    run(app, held)
