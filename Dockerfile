FROM python:3.12-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /src
COPY pyproject.toml requirements.lock README.md ./
COPY simulator simulator
COPY webapp webapp
COPY templates templates
COPY static static
RUN uv venv /opt/whatif \
    && uv pip install --python /opt/whatif --no-cache --compile-bytecode --constraint requirements.lock .

FROM python:3.12-slim
# Celery takes a user or group without a name for root.
RUN useradd --uid 10001 --user-group --create-home whatif && install -d -o whatif -g whatif -m 700 /data
COPY --from=build /opt/whatif /opt/whatif
ENV PATH=/opt/whatif/bin:$PATH WHATIF_DATA_DIR=/data PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/whatif
VOLUME /data
EXPOSE 8000
CMD ["whatif", "serve", "--host", "0.0.0.0"]
