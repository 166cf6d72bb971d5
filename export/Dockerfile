# Lay a model out under export/models/earkit first; see docs/serving.md.
FROM tensorflow/serving:2.20.0

COPY models.config batching.config /config/
COPY models/earkit /models/earkit
CMD ["--model_config_file=/config/models.config", "--enable_batching", "--batching_parameters_file=/config/batching.config"]
