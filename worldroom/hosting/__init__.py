"""Long-running services: the host bot, the web server and the demo."""
