"""One function for each use case. It knows no HTTP, HTML or Kafka."""
