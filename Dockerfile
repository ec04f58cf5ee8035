FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/panelsift && /opt/panelsift/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/panelsift /opt/panelsift
RUN useradd --create-home --uid 10001 panelsift \
    && install -d -o panelsift -m 700 /var/lib/panelsift /var/cache/panelsift
# The installed package is read-only, so compiled kernels are kept elsewhere.
ENV PATH=/opt/panelsift/bin:$PATH \
    PANELSIFT_DATA_DIR=/var/lib/panelsift \
    NUMBA_CACHE_DIR=/var/cache/panelsift
USER 10001
WORKDIR /home/panelsift
EXPOSE 8000
ENTRYPOINT ["panelsift"]
CMD ["serve", "--host", "0.0.0.0"]
