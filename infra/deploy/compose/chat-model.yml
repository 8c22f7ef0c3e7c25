# Gives the extractor and the drafter a route out, for a chat model. See docs/deploying.md.
x-model: &model
  SLUICEGATE_MODEL_URL: ${SLUICEGATE_MODEL_URL:?name the model's server}
  SLUICEGATE_MODEL_NAME: ${SLUICEGATE_MODEL_NAME:?name the model}
  SLUICEGATE_MODEL_KEY: ${SLUICEGATE_MODEL_KEY:-}

services:
  extractor:
    environment: *model
    networks: [extractor-model]
  drafter:
    environment: *model
    networks: [drafter-model]

networks:
  extractor-model:
  drafter-model:
