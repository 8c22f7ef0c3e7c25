"""`sluicegate demo`, in the terminal or in the console."""
