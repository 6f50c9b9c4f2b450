import a_framework_that_is_not_installed as adapter  # noqa: F401
