"""The yardsticks: an empty FastAPI route, and a plain FastAPI server over flat FAISS."""

import sys
from pathlib import Path

import faiss
import uvicorn
from fastapi import FastAPI, Response

from model_store.versions import ModelFolder


def main(models, port):
    faiss.omp_set_num_threads(1)
    model, app = ModelFolder(Path(models)).load().model, FastAPI()
    index = faiss.IndexFlatIP(model.tables.item_vectors.shape[1])
    index.add(model.tables.item_vectors)

    @app.get("/empty")
    async def empty():
        return Response(b"{}", media_type="application/json")

    @app.get("/users/{user}/recommendations")
    async def recommend(user: str, k: int = 20):
        row = model.users.row(user)
        own = set(model.tables.likes[row].tolist())
        scores, rows = index.search(model.tables.user_vectors[row][None], k + len(own))
        found = zip(rows[0].tolist(), scores[0].tolist(), strict=True)
        items = [{"id": model.items.ids[n], "score": score} for n, score in found if n not in own]
        return {"user_id": user, "items": items[:k]}

    uvicorn.run(app, host="127.0.0.1", port=int(port), log_level="warning")


if __name__ == "__main__":
    main(*sys.argv[1:])
