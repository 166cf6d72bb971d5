# Lay a model out under export/models/earkit first; see docs/serving.md.
# The image exists for x86-64 alone.
FROM --platform=linux/amd64 tensorflow/serving:2.20.0

COPY models.config batching.config /config/
COPY models/earkit /models/earkit
# Serving ends a REST request after 30 s by default, whatever the client's --timeout. Here the client decides.
CMD ["--model_config_file=/config/models.config", "--rest_api_timeout_in_ms=3600000", "--enable_batching", "--batching_parameters_file=/config/batching.config"]
