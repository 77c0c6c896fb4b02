"""Policy files, suites, batched rollouts and the actors that run them."""
