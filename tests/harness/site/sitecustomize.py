"""Python runs this first in each process of a stack that asked for the toy kind."""

from panelsift.experiments import registry
from tests.harness.toy import extended_registry

vars(registry).update(extended_registry())
