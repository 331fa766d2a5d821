FROM python:3.11.11-slim-bookworm
COPY pyproject.toml constraints.txt README.md /source/
COPY pricer /source/pricer
RUN pip install --no-cache-dir --constraint /source/constraints.txt /source && rm -r /source
USER 65532:65532
ENTRYPOINT ["pricer"]
