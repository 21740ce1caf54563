"""The HTTP app: requests to jobs, jobs to a provider, and the queues between them."""
