"""The commands that set up Kafka's topics and ask whether a service is ready."""
