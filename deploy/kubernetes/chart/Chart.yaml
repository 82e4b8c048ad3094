apiVersion: v2
name: keymoat
description: A gateway that holds AI agents' policies and secrets, and a fence for their namespaces
version: 0.1.0
kubeVersion: ">= 1.30.0-0"
