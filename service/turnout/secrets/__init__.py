"""What is secret, and how it is masked, for the gateway, the traffic record and the logs.

`names` is the one list of what a credential is called. By it, `settings` finds the credentials in a configuration,
which `known` masks wherever they turn up, and `text` and `values` find those in what callers send.
"""

MASK = "[secret]"
