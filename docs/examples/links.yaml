# yaml-language-server: $schema=../links.schema.json
links:
  # Chosen tables. One of them leaves out columns, and one leaves out rows.
  - name: orders
    sourceCredentialId: local:shop
    sourceAdminCredentialId: local:shop-owner
    subscriberCredentialId: local:reports
    tables:
      - public.orders
      - table: public.customers
        columns: [id, name, city]
      - table: public.invoices
        where: id >= 1000
    createTables: true
    autoHeal: true
    maxRetainedBytes: 2GB
    releaseAtBytes: 50GB

  # Every table of a schema, now and later, following migrations and compared once a day.
  - name: catalog
    sourceCredentialId: local:shop
    sourceAdminCredentialId: local:shop-owner
    subscriberCredentialId: local:reports
    schemas: [catalog]
    createTables: true
    autoHeal: true
    healPolicy: follow
    verifyEverySeconds: 1d

  # Replication that was set up by hand, supervised as it is.
  - name: billing
    sourceCredentialId: local:billing
    subscriberCredentialId: local:reports
    adopt: true
    subscriptionName: billing_sub
