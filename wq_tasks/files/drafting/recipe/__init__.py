"""What a trainer taught a policy by: its rewards, its falls and its learner's settings."""

from wq_tasks.files.drafting.logged import Source
from wq_tasks.files.drafting.recipe.falls import add_terminations
from wq_tasks.files.drafting.recipe.rewards import add_rewards


def add_recipe(source: Source) -> dict[str, float]:
    """Draft the terminations and rewards, and return the keys for `set` that they need."""
    add_terminations(source)
    return add_rewards(source)
