# What agent frameworks hand to a function tool by themselves: the run's state, its history, the program's clients.
# The model did not write such an argument, so a Guard does not judge it. Each is PACKAGE.CLASS, and covers the
# class's subclasses, as the argument's value, as its annotation, or as a marker in `Annotated`.
injected:
  - agents.RunContextWrapper
  - fastmcp.Context
  - langchain_core.BaseCallbackManager
  - langchain_core.BaseRunManager
  - langchain_core.InjectedToolArg
  - langchain_core.RunnableConfig
  - langchain_core._DirectlyInjectedToolArg
  - langgraph.BaseStore
  - langgraph.Runtime
  - mcp.Context
  - pydantic_ai.RunContext
