"""From a log of a real robot with its base fixed, to the losses and delay of its joints."""
