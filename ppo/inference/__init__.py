"""Using a trained model: its file, and running it over signals of any length."""
