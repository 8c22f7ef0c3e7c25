"""The commands that run a production service, examine a deployment and reconcile a restore."""
