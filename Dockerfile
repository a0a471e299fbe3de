# Targets: `serve` (the default, without torch), `train`, and `serve-gpu`.
ARG BASE=python:3.14-slim

FROM ${BASE} AS base
ENV PATH=/opt/venv/bin:$PATH PIP_NO_CACHE_DIR=1 NUMBA_CACHE_DIR=/opt/kernels PORTABLE_KERNELS=1 \
    MPLCONFIGDIR=/tmp/matplotlib SOCIALJGCF_MODELS=/models
RUN python3 -m venv /opt/venv \
    && useradd --uid 10001 --no-create-home socialjgcf \
    && install -d -o socialjgcf /models /data
COPY . /src
RUN pip install /src
WORKDIR /tmp
ENTRYPOINT ["socialjgcf"]

FROM base AS train
# An empty TORCH_INDEX takes PyPI's build, which has CUDA and is several GB larger.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --constraint /src/constraints.txt ${TORCH_INDEX:+--index-url $TORCH_INDEX} torch \
    && pip install --constraint /src/constraints.txt "/src[train]"
RUN python /src/deploy/warm_kernels.py && rm -rf /tmp/*
USER 10001
CMD ["train"]

# Serving's kernels can only be compiled over a trained model, so they come from `train`.
FROM base AS warm
COPY --from=train /opt/kernels /opt/kernels

FROM warm AS serve-gpu
# The two FAISS packages share files, so one must go before the other comes.
RUN pip uninstall --yes faiss-cpu && pip install "faiss-gpu>=1.15"
USER 10001
CMD ["serve", "--host", "0.0.0.0"]

FROM warm AS serve
USER 10001
CMD ["serve", "--host", "0.0.0.0"]
