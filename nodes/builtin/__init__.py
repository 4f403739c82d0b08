"""The nodes that ship with nitlift. Every `Node` at the top level of a module here is served."""
