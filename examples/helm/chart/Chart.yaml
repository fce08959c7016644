apiVersion: v2
name: shop
description: A web server with a migration and a generated password
version: 0.1.0
