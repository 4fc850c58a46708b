"""Power delay profiles: simulators, generators and scores."""
