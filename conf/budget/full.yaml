# No ceilings.
{}
