# Model-written, and fixed before anything was run on them. Tune on dev.yaml, never on these.
# A step is: its tool | the query that a model would search with | the tool's result.
# Turns that share a `task` are one task. A turn without one needs no tool.

- agent: platform
  turns:
  - user: morning. got paged about twenty minutes ago
    reply: Good morning. What was the alert about?
  - user: payments-api keeps restarting in prod and I have no idea why
    task: payments-restarts
    steps:
    - 'listCoreV1NamespacedPod | list pods in a namespace | {"items":[{"name":"payments-api-6d9f-x2k4q","status":"CrashLoopBackOff","restarts":14},{"name":"payments-api-6d9f-m81zt","status":"Running","restarts":9},{"name":"ledger-0","status":"Running","restarts":0}]}'
    - 'readCoreV1NamespacedPodLog | get logs of a pod | 07:41:02 INFO warming rate cache (412,000 entries) 07:41:19 WARN heap at 96% 07:41:23 Killed'
    - 'readCoreV1NamespacedPod | describe pod details, resource limits and last termination state | {"name":"payments-api-6d9f-x2k4q","limits":{"memory":"512Mi"},"lastState":{"terminated":{"reason":"OOMKilled","exitCode":137}}}'
    reply: It runs out of memory while it warms its rate cache. The limit is 512Mi. I can raise that to 1Gi on the deployment.
  - user: do it
    task: payments-restarts
    steps:
    - 'patchAppsV1NamespacedDeployment | update a deployment memory limit | {"name":"payments-api","generation":31,"limits":{"memory":"1Gi"}}'
    - 'readAppsV1NamespacedDeploymentStatus | check deployment rollout status | {"replicas":2,"updatedReplicas":2,"readyReplicas":2}'
    reply: The limit is 1Gi now, and both replicas are ready.
  - user: phew. thanks
    reply: You're welcome.
  - user: Let the incident channel know, I can never remember what it's called
    task: tell-incident-channel
    steps:
    - 'slack_list_channels | list slack channels | ["general","eng","inc-war-room","deploys","random"]'
    - 'slack_send_message | send a message to a slack channel | {"ok":true,"ts":"1767160211.0042"}'
    reply: I posted a summary in inc-war-room.
  - user: are any of the nodes short on memory too? if one is, stop new stuff from landing on it
    task: cordon-node
    steps:
    - 'listCoreV1Node | list cluster nodes and their conditions | {"items":[{"name":"pool-a-1","MemoryPressure":"False"},{"name":"pool-a-2","MemoryPressure":"True"},{"name":"pool-a-3","MemoryPressure":"False"}]}'
    - 'patchCoreV1Node | cordon a node, mark it unschedulable | {"name":"pool-a-2","spec":{"unschedulable":true}}'
    reply: pool-a-2 was under memory pressure, so I cordoned it.

- agent: platform
  turns:
  - user: The marketing site looks broken since about an hour ago. Can you put back whatever was there before?
    task: restore-site
    steps:
    - 'listSites | list netlify sites | [{"id":"3f1c","name":"acme-marketing","url":"https://www.acme.example"},{"id":"88ab","name":"acme-docs"}]'
    - 'listSiteDeploys | list recent deploys of a site | [{"id":"d902","state":"ready","published_at":"13:05","title":"New hero banner"},{"id":"d871","state":"ready","published_at":"yesterday","title":"Fix footer links"}]'
    - 'restoreSiteDeploy | restore a previous deploy | {"id":"d871","state":"current"}'
    reply: Yesterday's deploy, "Fix footer links", is live again. The next push to main will replace it.
  - user: hm, make sure that doesn't happen until Priya has had a look
    task: restore-site
    steps:
    - 'lockDeploy | lock a deploy to stop auto publishing | {"id":"d871","locked":true}'
    reply: It is locked, so new builds won't be published.
  - user: what does locking actually do, does it stop the builds?
    reply: No. Builds still run and get preview URLs. They just aren't published.
  - user: ok. She says the banner needs CMS_TOKEN and it might be missing on that site. Check, add it if so (value is in my last DM, tok_8841), and rebuild
    task: missing-env-var
    steps:
    - 'getSiteEnvVars | get environment variables of a site | [{"key":"NODE_VERSION"},{"key":"ANALYTICS_ID"}]'
    - 'createEnvVars | add an environment variable | [{"key":"CMS_TOKEN","scopes":["builds"]}]'
    - 'createSiteBuild | trigger a new build of the site | {"id":"b551","deploy_id":"d910","done":false}'
    reply: It was missing. I added it and started a build.
  - user: is it done yet
    task: publish-after-build
    steps:
    - 'getSiteBuild | get build status | {"id":"b551","done":true,"error":null}'
    reply: Yes, it finished without errors.
  - user: Preview looks right to her. Go ahead and let things flow again, and flush the CDN
    task: publish-after-build
    steps:
    - 'unlockDeploy | unlock deploy to resume auto publishing | {"id":"d871","locked":false}'
    - 'purgeCache | purge the CDN cache | {"status":202}'
    reply: Publishing is back on and the cache is purged.

- agent: platform
  turns:
  - user: I have 40 support articles already embedded (768 dims). Load them into helpdesk_v2 please
    task: load-articles
    steps:
    - 'upsert_points | insert vectors into a collection | {"status":{"error":"Not found: Collection `helpdesk_v2` does not exist. Create the collection and try again."}}'
    - 'create_collection | create a vector collection | {"result":true,"status":"ok"}'
    - 'upsert_points | insert vectors into a collection | {"result":{"operation_id":0,"status":"completed"}}'
    - 'count_points | count the points in a collection | {"result":{"count":40}}'
    reply: helpdesk_v2 didn't exist, so I created it. It now has all 40 articles.
  - user: try it, what comes up nearest to article 12, English ones only
    task: filtered-search
    steps:
    - 'query_points | similarity search with a filter | {"status":{"error":"Bad request: Index required but not found for \"lang\" of one of the following types: [keyword]. Help: Create an index for this key or use a different filter."}}'
    - 'create_field_index | create a payload index on a field | {"result":{"status":"acknowledged"}}'
    - 'query_points | similarity search with a filter | {"result":{"points":[{"id":31,"score":0.88},{"id":7,"score":0.81},{"id":19,"score":0.74}]}}'
    reply: Articles 31, 7 and 19. I had to index the lang field first.
  - user: Nice, that's what I'd expect
    reply: Good, then the embeddings look sound.
  - user: The app reads from "helpdesk". Point that at the new one, and get rid of the old one once you have a backup
    task: switch-alias
    steps:
    - 'get_collections_aliases | list collection aliases | {"result":{"aliases":[{"alias_name":"helpdesk","collection_name":"helpdesk_v1"}]}}'
    - 'update_aliases | switch an alias to another collection | {"result":true}'
    - 'create_snapshot | back up a collection with a snapshot | {"result":{"name":"helpdesk_v1-2026-12-30.snapshot","size":18233344}}'
    - 'delete_collection | delete a collection | {"result":true}'
    reply: The alias points at helpdesk_v2. I took a snapshot of helpdesk_v1 and deleted it.
  - user: 👍
    reply: Anything else?

- agent: platform
  turns:
  - user: Hi! I'm bringing my niece on Saturday. Are you open, and is there anything on for kids?
    task: saturday-visit
    steps:
    - 'getMuseumHours | museum opening hours | [{"date":"2027-01-02","timeOpen":"10:00","timeClose":"17:00"}]'
    - 'listSpecialEvents | list upcoming museum events | [{"eventId":"e-41","name":"Fossil Dig for Kids","dates":["2027-01-02"],"price":12},{"eventId":"e-42","name":"Pirate Coding Workshop","dates":["2027-01-09"],"price":25}]'
    reply: We're open from 10 to 5, and Fossil Dig for Kids is on that day, at $12.
  - user: oh she'd love that. two please, anna@example.com
    task: saturday-visit
    steps:
    - 'buyMuseumTickets | buy tickets for an event | {"message":"Museum event ticket purchased","ticketId":"t-9001","confirmationCode":"ticket-event-a98c"}'
    reply: You have two tickets. The confirmation code is ticket-event-a98c.
  - user: what do I show at the door?
    task: saturday-visit
    steps:
    - 'getTicketCode | get the QR code of a ticket | [image/png, 2 KB]'
    reply: Show this QR code.
  - user: Great. Switching hats, I also help run the workshops. The pirate one has to move to the 16th, the instructor is away
    task: move-workshop
    steps:
    - 'getSpecialEvent | get details of an event | {"eventId":"e-42","name":"Pirate Coding Workshop","location":"Computer Room","dates":["2027-01-09"],"price":25}'
    - 'updateSpecialEvent | change the date of an event | {"eventId":"e-42","dates":["2027-01-16"]}'
    - 'slack_send_message | notify a slack channel | {"ok":true}'
    reply: It is on the 16th now, and I told the front desk's channel.
  - user: have a good new year!
    reply: You too!

- agent: platform
  turns:
  - user: We need a sandbox for the data team on the cluster. Call it data-lab, cap it at 8 CPUs and 32Gi, and give their CI an identity in there
    task: new-namespace
    steps:
    - 'createCoreV1Namespace | create a kubernetes namespace | {"name":"data-lab","status":{"phase":"Active"}}'
    - 'createCoreV1NamespacedResourceQuota | set a resource quota for a namespace | {"name":"data-lab-quota","hard":{"cpu":"8","memory":"32Gi"}}'
    - 'createCoreV1NamespacedServiceAccount | create a service account | {"name":"ci","namespace":"data-lab"}'
    reply: data-lab exists, with that quota and a service account named ci.
  - user: They want Jupyter running there, jupyter/base-notebook, reachable from inside the cluster. It needs 20Gi that survives restarts
    task: run-jupyter
    steps:
    - 'createCoreV1NamespacedPersistentVolumeClaim | create a persistent volume claim | {"name":"notebooks","status":{"phase":"Pending"}}'
    - 'createAppsV1NamespacedDeployment | create a deployment | {"name":"jupyter","replicas":1}'
    - 'createCoreV1NamespacedService | expose a deployment with a service | {"name":"jupyter","clusterIP":"10.96.14.7","ports":[{"port":8888}]}'
    reply: Jupyter is deployed, at jupyter.data-lab:8888.
  - user: they say it's not coming up
    task: jupyter-pending
    steps:
    - 'listCoreV1NamespacedPod | list pods in a namespace | {"items":[{"name":"jupyter-7c5b-qq1x9","status":"Pending"}]}'
    - 'listCoreV1NamespacedEvent | list recent kubernetes events in a namespace | {"items":[{"reason":"FailedScheduling","message":"0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims"}]}'
    - 'listCoreV1PersistentVolume | list persistent volumes | {"items":[{"name":"pv-ledger","capacity":"100Gi","phase":"Bound"}]}'
    reply: Its volume claim can't be bound, because the cluster has no free volume and no default storage class.
  - user: ugh. ok that's one for Marek, leave it
    reply: Understood. It will start by itself once a volume is there.

- agent: platform
  turns:
  - user: We bought acme-events.example. I'd like it managed at Netlify, with www going to the events site, and https obviously
    task: new-domain
    steps:
    - 'createDnsZone | create a DNS zone for a domain | {"id":"z-17","name":"acme-events.example","dns_servers":["dns1.p03.example","dns2.p03.example"]}'
    - 'createDnsRecord | add a CNAME DNS record | {"id":"r-1","hostname":"www.acme-events.example","type":"CNAME"}'
    - 'updateSite | set the custom domain of a site | {"id":"c7d2","custom_domain":"www.acme-events.example","ssl":false}'
    - 'provisionSiteTLSCertificate | provision an SSL certificate for a site | {"state":"pending","domains":["www.acme-events.example"]}'
    reply: The zone, the record and the domain are set, and a certificate is on its way. Point the registrar at the two name servers.
  - user: How long does that usually take?
    reply: Often under an hour, though name server changes can take up to two days.
  - user: While you're in there, the main domain still has an old Mailgun TXT entry that should go
    task: remove-txt
    steps:
    - 'getDnsZones | list DNS zones | [{"id":"z-02","name":"acme.example"},{"id":"z-17","name":"acme-events.example"}]'
    - 'getDnsRecords | list the DNS records of a zone | [{"id":"r-88","type":"TXT","value":"v=spf1 include:mailgun.example ~all"},{"id":"r-89","type":"MX"}]'
    - 'deleteDnsRecord | delete a DNS record | {"status":204}'
    reply: I removed the Mailgun SPF record from acme.example.
  - user: Did anyone sign up through the events site yet? Throw out any obvious spam
    task: form-spam
    steps:
    - 'listSiteForms | list the forms of a site | [{"id":"f-3","name":"rsvp","submission_count":3}]'
    - 'listFormSubmissions | get form submissions | [{"id":"s1","name":"Lena Ortiz"},{"id":"s2","name":"BEST CRYPTO DEALS"},{"id":"s3","name":"Tom Adeyemi"}]'
    - 'deleteSubmission | delete a form submission | {"status":204}'
    reply: Lena Ortiz and Tom Adeyemi signed up. I deleted one spam entry.

- agent: platform
  turns:
  - user: Search has felt sluggish all afternoon. Is the vector db ok?
    task: slow-search
    steps:
    - 'cluster_status | qdrant cluster health status | {"result":{"status":"enabled","peers":{"101":{},"102":{},"103":{}},"raft_info":{"role":"Leader","pending_operations":0}}}'
    - 'get_collections | list vector collections | {"result":{"collections":[{"name":"products"},{"name":"reviews"}]}}'
    - 'get_collection | get collection info and indexing status | {"result":{"status":"yellow","points_count":2140000,"indexed_vectors_count":610000,"segments_count":41}}'
    - 'get_optimizations | check optimizer progress of a collection | {"result":{"running":[{"optimizer":"indexing","progress":0.31}],"queued":12}}'
    reply: The cluster is healthy, but products is being indexed again after a large import, and is 31% done. More optimizer threads would speed that up.
  - user: yes give it 4
    task: slow-search
    steps:
    - 'update_collection | update collection optimizer config | {"result":true}'
    reply: It has four threads now.
  - user: 'Unrelated: legal wants everything from customer 5521 gone from reviews. Tell me how many first'
    task: erase-customer
    steps:
    - 'count_points | count points matching a filter | {"result":{"count":17}}'
    reply: There are 17. Shall I delete them?
  - user: yep
    task: erase-customer
    steps:
    - 'delete_points | delete points by filter | {"result":{"status":"completed"}}'
    reply: They are deleted. Older snapshots may still hold them.
  - user: good point, those have to go too
    task: erase-backups
    steps:
    - 'list_snapshots | list snapshots of a collection | {"result":[{"name":"reviews-2026-12-01.snapshot"}]}'
    - 'delete_snapshot | delete a collection snapshot | {"result":true}'
    - 'create_snapshot | take a new snapshot of a collection | {"result":{"name":"reviews-2026-12-30.snapshot"}}'
    reply: I deleted the one old snapshot and took a new one.

- agent: platform
  turns:
  - user: Today was Jonas's last day. Take him off our Netlify team
    task: offboard
    steps:
    - 'listMembersForAccount | list team members | [{"id":"m1","full_name":"Priya Nair","role":"Owner"},{"id":"m4","full_name":"Jonas Weber","role":"Developer"}]'
    - 'removeAccountMember | remove a member from the team | {"status":204}'
    reply: Jonas Weber is removed.
  - user: did he do anything odd this week?
    task: audit-leaver
    steps:
    - 'listAccountAuditEvents | view the account audit log | [{"actor":"Jonas Weber","action":"Created build hook \"test\" on acme-docs"},{"actor":"Jonas Weber","action":"Viewed environment variable"}]'
    reply: He created a build hook named "test" on acme-docs. Anyone with its URL can start builds.
  - user: kill it
    task: audit-leaver
    steps:
    - 'listSiteBuildHooks | list build hooks of a site | [{"id":"h-5","title":"test"},{"id":"h-2","title":"CMS publish"}]'
    - 'deleteSiteBuildHook | delete a build hook | {"status":204}'
    reply: It is deleted.
  - user: He knew the prod database password as well. New one is Zr7-plum-otter, it lives in db-credentials, and the orders service needs to pick it up
    task: rotate-password
    steps:
    - 'readCoreV1NamespacedSecret | read a kubernetes secret | {"name":"db-credentials","data":{"username":"b3JkZXJz","password":"***"}}'
    - 'patchCoreV1NamespacedSecret | update a value in a kubernetes secret | {"name":"db-credentials","resourceVersion":"88213"}'
    - 'patchAppsV1NamespacedDeployment | restart a deployment | {"name":"orders","annotations":{"restartedAt":"2026-12-30T16:02:11Z"}}'
    reply: The secret has the new password, and orders is restarting.
  - user: cheers, that's all for today
    reply: Have a good evening.

- agent: platform
  turns:
  - user: Big sale starts at noon. How many copies of storefront are we running? I want triple that
    task: scale-for-sale
    steps:
    - 'readAppsV1NamespacedDeployment | get a deployment and its replica count | {"name":"storefront","spec":{"replicas":4},"status":{"readyReplicas":4}}'
    - 'patchAppsV1NamespacedDeploymentScale | scale a deployment | {"spec":{"replicas":12}}'
    reply: There were 4, and I've asked for 12.
  - user: and flip the sale_banner flag on, it's in their config somewhere
    task: flip-flag
    steps:
    - 'listCoreV1NamespacedConfigMap | list config maps in a namespace | {"items":[{"name":"storefront-flags","data":{"sale_banner":"false"}},{"name":"nginx-conf"}]}'
    - 'patchCoreV1NamespacedConfigMap | edit a config map value | {"name":"storefront-flags","data":{"sale_banner":"true"}}'
    reply: sale_banner is true in storefront-flags.
  - user: What's a sensible p95 for a product page, roughly?
    reply: Under about 300 ms at the server is a common goal.
  - user: We also want half the landing page visitors to get the new-checkout branch
    task: split-test
    steps:
    - 'listSiteDeployedBranches | list deployed branches of a site | [{"name":"main"},{"name":"new-checkout"}]'
    - 'createSplitTest | create an A/B split test between branches | {"id":"st-4","active":false,"branches":[{"branch":"main","percentage":50},{"branch":"new-checkout","percentage":50}]}'
    - 'enableSplitTest | start a split test | {"status":204}'
    reply: The test is running, half and half.
  - user: what are people saying in the sales channel? stick a 🎉 on the latest if it's good news
    task: react-to-news
    steps:
    - 'slack_read_messages | read recent messages in a slack channel | ["Dana: 1,000 orders in the first ten minutes","Raj: banner is up"]'
    - 'slack_add_emoji_reaction | add an emoji reaction to a slack message | {"ok":true}'
    reply: Dana reports 1,000 orders in ten minutes. I added the reaction.

- agent: platform
  turns:
  - user: I want to try a risky schema change on the shop site's database without touching production
    task: database-branch
    steps:
    - 'createSiteDatabaseBranch | create a database branch | {"branch_id":"try-orders-split","connection_string":"postgres://..."}'
    - 'listSiteDatabaseMigrations | list database migrations | {"migrations":[{"name":"0007_add_coupons","applied":true},{"name":"0008_split_orders","applied":false}]}'
    - 'getSiteDatabaseMigration | show the SQL of a migration | {"name":"0008_split_orders","content":"create table order_lines (...); alter table orders drop column items;"}'
    - 'runSiteDatabaseMigrations | apply pending migrations | {"applied":["0008_split_orders"]}'
    reply: I made the branch try-orders-split and applied 0008_split_orders there. Note that it drops orders.items without copying it.
  - user: oops. yeah that lost everything. start that branch over
    task: database-branch
    steps:
    - 'resetSiteDatabaseBranch | reset a database branch to production | {"reset":true}'
    reply: The branch is a fresh copy of production again.
  - user: Now I'm nervous. Do we have backups of the real one? Make one if there's nothing from today
    task: database-backup
    steps:
    - 'listSiteDatabaseSnapshots | list database backups | {"snapshots":[{"id":"sn-3","created_at":"2026-12-22"}]}'
    - 'createSiteDatabaseSnapshot | create a database snapshot | {"id":"sn-4","created_at":"2026-12-30"}'
    reply: The last was eight days old, so I took a new one.
  - user: ok
    reply: Tell me when the migration is ready to try again.
  - user: Can we get a ping in Slack whenever a deploy of that site fails?
    task: failure-hook
    steps:
    - 'listHookTypes | list available notification hook types | [{"name":"slack","events":["deploy_created","deploy_failed"]},{"name":"email"},{"name":"url"}]'
    - 'createHookBySiteId | create a deploy notification webhook for a site | {"id":"hk-9","type":"slack","event":"deploy_failed"}'
    reply: Failed deploys will be posted to Slack.

- agent: platform
  turns:
  - user: Customers get "connection refused" from the recommendations API but the pods look fine to me
    task: no-endpoints
    steps:
    - 'readCoreV1NamespacedService | get a kubernetes service and its selector | {"name":"recs","spec":{"selector":{"app":"recs"},"ports":[{"port":80,"targetPort":8080}]}}'
    - 'readCoreV1NamespacedEndpoints | check the endpoints of a service | {"name":"recs","subsets":[]}'
    - 'listCoreV1NamespacedPod | list pods with their labels | {"items":[{"name":"recs-5f7-abcde","labels":{"app":"recommendations"},"status":"Running"}]}'
    - 'patchCoreV1NamespacedService | update the selector of a service | {"name":"recs","spec":{"selector":{"app":"recommendations"}}}'
    reply: The service selected app=recs, but the pods are labelled app=recommendations. I fixed the selector.
  - user: how did that even happen
    reply: Most likely the last release renamed the label in the deployment and not in the service.
  - user: Some of the results it gives are discontinued products. Items 881 and 904 for instance. Have a look at what's stored for them and mark them inactive
    task: mark-inactive
    steps:
    - 'get_points | retrieve points by id | {"result":[{"id":881,"payload":{"title":"Desk lamp","active":true}},{"id":904,"payload":{"title":"USB fan","active":true}}]}'
    - 'set_payload | update payload fields on points | {"result":{"status":"completed"}}'
    reply: Both were marked active. They are inactive now.
  - user: how many products per category are in there anyway? and show me a few that have none
    task: categories
    steps:
    - 'facet | count points grouped by a payload value | {"result":{"hits":[{"value":"home","count":9120},{"value":"garden","count":4410}]}}'
    - 'scroll_points | list points that match a filter | {"result":{"points":[{"id":12},{"id":77},{"id":301}],"next_page_offset":302}}'
    reply: Home has 9,120 and garden 4,410. Products 12, 77 and 301 have no category.

- agent: platform
  turns:
  - user: hey, are you able to see our cluster?
    reply: Yes. What do you need?
  - user: finance is complaining about the bill. find me the preview environments nobody cleaned up
    task: old-previews
    steps:
    - 'listCoreV1Namespace | list all namespaces | {"items":[{"name":"prod"},{"name":"staging"},{"name":"pr-1182","age":"94d"},{"name":"pr-1410","age":"2d"}]}'
    - 'listAppsV1NamespacedDeployment | list deployments in a namespace | {"items":[{"name":"storefront","replicas":2},{"name":"orders","replicas":2}]}'
    reply: pr-1182 is 94 days old and still runs four pods. pr-1410 is two days old.
  - user: the first one can go
    task: old-previews
    steps:
    - 'deleteCoreV1Namespace | delete a namespace | {"status":{"phase":"Terminating"}}'
    reply: It is being deleted.
  - user: Does staging really need three Kafka brokers? One is enough. And free up the disks after
    task: shrink-kafka
    steps:
    - 'listAppsV1NamespacedStatefulSet | list stateful sets | {"items":[{"name":"kafka","replicas":3}]}'
    - 'patchAppsV1NamespacedStatefulSetScale | scale a statefulset | {"spec":{"replicas":1}}'
    - 'listCoreV1NamespacedPersistentVolumeClaim | list persistent volume claims in a namespace | {"items":[{"name":"data-kafka-0"},{"name":"data-kafka-1"},{"name":"data-kafka-2"}]}'
    - 'deleteCoreV1NamespacedPersistentVolumeClaim | delete a persistent volume claim | {"status":"Success"}'
    reply: Kafka has one broker, and the spare claims are released.
  - user: What about Netlify, how many build minutes have we burned?
    task: build-minutes
    steps:
    - 'listAccountsForUser | list my netlify accounts | [{"id":"a-1","slug":"acme","type_name":"Pro"}]'
    - 'getAccountBuildStatus | build minutes usage of an account | [{"minutes":{"current":18450,"included_minutes":"25000"}}]'
    reply: 18,450 of the 25,000 that are included.

- agent: assistant
  turns:
  - user: I'm thinking about buying some Nvidia. How has it done this year, and what do the analysts think?
    task: look-at-stock
    steps:
    - 'get_historical_stock_prices | historical stock prices for the past year | {"2026-01":138.2,"2026-04":151.0,"2026-07":189.4,"2026-10":201.7,"2026-12":194.3}'
    - 'get_recommendations | analyst recommendations for a stock | [{"period":"0m","strongBuy":12,"buy":44,"hold":6,"sell":1}]'
    reply: It is up about 41% this year. 56 of 63 analysts rate it a buy.
  - user: are the people who run it buying or selling?
    task: look-at-stock
    steps:
    - 'get_insider_trades | insider trading transactions for a company | 2026-12-12 Director Sale 40,000 shares; 2026-11-28 Officer Sale 75,000 shares'
    reply: The recent insider trades are all sales.
  - user: hmm.
    reply: Planned sales are common among executives, so they say little by themselves.
  - user: Draw me that price history and put it in a Word doc I can send my dad, with a couple of lines of explanation
    task: stock-document
    steps:
    - 'generate_line_chart | create a line chart | https://charts.example/a81f.png'
    - 'create_document | create a new Word document | Document nvidia.docx created successfully'
    - 'add_paragraph | add a paragraph of text to a Word document | Paragraph added to nvidia.docx'
    - 'add_picture | insert an image into a Word document | Picture added to nvidia.docx'
    reply: nvidia.docx has the chart and a short explanation.
  - user: he's in Lisbon, what's 25 shares in euros?
    task: shares-in-euros
    steps:
    - 'get_current_stock_price | current stock price | 194.31'
    - 'exchange_rate | convert USD to EUR exchange rate | {"base":"USD","target":"EUR","rate":0.861}'
    - 'calculate | evaluate an arithmetic expression | 4182.52'
    reply: About 4,183 euros.

- agent: assistant
  turns:
  - user: We might move to 14 Elm Road, Cambridge. Two kids, 6 and 9. What's it like around there?
    task: new-neighbourhood
    steps:
    - 'geocode_address | convert an address to coordinates | [{"lat":52.2137,"lon":0.1402,"display_name":"14 Elm Road, Cambridge"}]'
    - 'analyze_neighborhood | analyze neighborhood livability and amenities | {"overall":7.8,"walkability":8,"groceries":4,"parks":3}'
    - 'find_schools_nearby | find schools near a location | {"schools":[{"name":"Milton Road Primary","distance":420},{"name":"Chesterton College","distance":900}]}'
    reply: It is walkable, with three parks, and a primary school 420 m away.
  - user: and getting to the Science Park every day?
    task: new-neighbourhood
    steps:
    - 'analyze_commute | commute time between home and work | {"bike":{"minutes":9},"car":{"minutes":7},"foot":{"minutes":31}}'
    reply: Nine minutes by bike, or seven by car.
  - user: That's better than now
    reply: It sounds like a good fit.
  - user: We'll go and look on the weekend of the 9th. Find us somewhere to stay, and will we need raincoats?
    task: weekend-stay
    steps:
    - 'airbnb_search | search for accommodation listings | {"searchResults":[{"id":"7741","title":"Garden cottage","price":"£118"},{"id":"2210","title":"Flat by the river","price":"£140"}]}'
    - 'get_weather_by_city | weather forecast for a city | {"2027-01-09":{"max":7,"rain_mm":4.2},"2027-01-10":{"max":6,"rain_mm":0}}'
    reply: There is a garden cottage at £118 and a flat by the river at £140. Saturday will be wet.
  - user: tell me more about the first one. we drive an electric, anywhere to plug in?
    task: cottage-details
    steps:
    - 'airbnb_listing_details | get details of an airbnb listing | {"id":"7741","beds":3,"amenities":["Kitchen","Street parking"],"lat":52.21,"lng":0.13}'
    - 'find_ev_charging_stations | find EV charging stations nearby | {"stations":[{"name":"Castle Hill car park","distance":350,"power":"22 kW"}]}'
    reply: It has three beds and no charger of its own, but there is one 350 m away.

- agent: assistant
  turns:
  - user: we still use moment in the dashboard. should we be worried? what would you swap it for
    task: replace-moment
    steps:
    - 'npmDeprecated | check if an npm package is deprecated | {"moment":{"deprecated":false,"note":"in maintenance mode"}}'
    - 'npmVulnerabilities | check an npm package for security vulnerabilities | {"moment@2.29.1":[{"id":"CVE-2022-31129","severity":"high"}]}'
    - 'npmAlternatives | find alternatives to an npm package | {"moment":["dayjs","date-fns","luxon"]}'
    - 'npmSize | compare bundle size of npm packages | {"moment":"72 kB","dayjs":"3 kB","luxon":"23 kB"}'
    reply: Your version has a known high-severity flaw. dayjs has nearly the same API and is 3 kB.
  - user: ok dayjs. how do timezones work in it?
    task: read-library-docs
    steps:
    - 'resolve-library-id | look up documentation for a library | - Title: Day.js - Context7-compatible library ID: /iamkun/dayjs - Code Snippets: 412'
    - 'get-library-docs | fetch library documentation on a topic | dayjs.extend(utc); dayjs.extend(timezone); dayjs.tz("2026-01-01 12:00", "Europe/Paris")'
    reply: Extend it with the utc and timezone plugins, and then use dayjs.tz.
  - user: Right, make the change in ~/code/dashboard, on a new branch
    task: swap-library
    steps:
    - 'git_create_branch | create a git branch | Created branch use-dayjs from main'
    - 'git_checkout | switch to a git branch | Switched to branch use-dayjs'
    - 'search_code | search for text in source files | src/format.ts:1: import moment from "moment"'
    - 'edit_file | edit a file, replace text | -import moment from "moment" +import dayjs from "dayjs"'
    - 'start_process | run a shell command | Process started with PID 4412. 38 tests passed.'
    reply: Only src/format.ts used it. I changed that on the branch use-dayjs, and the tests pass.
  - user: show me, then commit
    task: commit-change
    steps:
    - 'git_diff_unstaged | show uncommitted git changes | src/format.ts 2 insertions, 2 deletions'
    - 'git_add | stage files for commit | Files staged successfully'
    - 'git_commit | commit staged changes | Changes committed successfully with hash 4be1a07'
    reply: Two lines changed. It is committed as 4be1a07.
  - user: lovely
    reply: Glad it went smoothly.

- agent: assistant
  turns:
  - user: 你好
    reply: 你好！有什么可以帮你的？
  - user: 帮我看看后天从北京到杭州的高铁还有没有票
    task: train-tickets
    steps:
    - 'get-current-date | 获取当前日期 | 2026-12-30'
    - 'get-station-code-of-citys | 查询城市的火车站代码 | {"北京":{"station_code":"BJP"},"杭州":{"station_code":"HZH"}}'
    - 'get-tickets | 查询火车余票 | G31 北京南 07:56 杭州东 12:24 二等座 有票 673元; G35 09:56 14:31 二等座 剩余3张'
    reply: G31 还有二等座，G35 只剩三张。
  - user: 第一趟中间停哪些站？
    task: train-tickets
    steps:
    - 'get-train-route-stations | 查询列车经停站 | 北京南 07:56, 济南西 09:20, 南京南 11:19, 杭州东 12:24'
    reply: 经停济南西和南京南。
  - user: 到了以后想给爸妈做顿饭，三个人，不知道做什么好
    task: family-dinner
    steps:
    - 'mcp_howtocook_whatToEat | 根据人数推荐菜品 | {"dishes":["清蒸鲈鱼","红烧肉","蒜蓉西兰花"]}'
    reply: 可以做清蒸鲈鱼、红烧肉和蒜蓉西兰花。
  - user: 鱼怎么做
    task: family-dinner
    steps:
    - 'mcp_howtocook_getRecipeById | 查询菜谱的详细做法 | {"name":"清蒸鲈鱼","steps":["鱼身划刀，放姜丝","水开后蒸十分钟","淋热油和蒸鱼豉油"]}'
    reply: 划刀放姜丝，水开后蒸十分钟，再淋热油和豉油。
  - user: 好的，谢谢
    reply: 不客气，一路顺风。

- agent: assistant
  turns:
  - user: I have to present something on speculative decoding at Thursday's reading group and I've read nothing
    task: find-paper
    steps:
    - 'arxiv_search_papers | search arxiv for papers | {"papers":[{"id":"2211.17192","title":"Fast Inference from Transformers via Speculative Decoding"},{"id":"2401.10774","title":"Medusa"}]}'
    - 'read_paper | read the full text of an arxiv paper | {"status":"error","message":"Paper 2211.17192 not found in storage. You may need to download it first using download_paper."}'
    - 'download_paper | download an arxiv paper | {"status":"success"}'
    - 'read_paper | read the full text of an arxiv paper | {"content":"A small draft model proposes several tokens, and the large model checks them in one pass..."}'
    reply: The founding paper has a small model draft tokens that the large one checks in a single pass, with the same output distribution.
  - user: So it's lossless? That seems too good
    reply: Yes. The rejection rule keeps the large model's distribution exactly. You pay with extra arithmetic.
  - user: ok make me a few slides. title, the main points, and a table of the speedups
    task: reading-group-slides
    steps:
    - 'create_presentation | create a new PowerPoint presentation | {"presentation_id":"p1","slide_count":0}'
    - 'add_slide | add a slide to a presentation | {"slide_index":0}'
    - 'add_bullet_points | add bullet points to a slide | {"message":"Added 4 bullet points"}'
    - 'powerpoint_add_table | add a table to a slide | {"message":"Added 4x3 table"}'
    - 'save_presentation | save the presentation to a file | {"file_path":"speculative.pptx"}'
    reply: They are in speculative.pptx.
  - user: it's a bit plain
    task: polish-slides
    steps:
    - 'apply_professional_design | apply a design theme to slides | {"message":"Applied modern_blue theme"}'
    - 'save_presentation | save the presentation to a file | {"file_path":"speculative.pptx"}'
    reply: I gave it a blue theme.
  - user: Jot the gist down in my notes too, wherever I keep the other reading group stuff
    task: keep-note
    steps:
    - 'search_notes | search my notes | {"results":[{"title":"FlashAttention","permalink":"reading-group/flashattention"}]}'
    - 'write_note | write a new note | Created note reading-group/speculative-decoding'
    reply: It is saved as reading-group/speculative-decoding.

- agent: assistant
  turns:
  - user: A customer says the signup form on staging.acme.example does nothing when you submit. Can you reproduce?
    task: reproduce-signup
    steps:
    - 'playwright_navigate | open a URL in the browser | Navigated to https://staging.acme.example/signup'
    - 'playwright_fill | fill in a form field | Filled #email with test@example.com'
    - 'playwright_click | click a button on the page | Clicked element: button[type=submit]'
    - 'playwright_console_logs | get browser console errors | [error] POST /api/signup 502 (Bad Gateway)'
    reply: Yes. The form posts to /api/signup, which answers 502, and the page shows no error.
  - user: the backend's just a container on this box, see what it says
    task: container-logs
    steps:
    - 'list-containers | list docker containers | a41c signup-api exited; 77be postgres running; 0c1d nginx running'
    - 'get-logs | get logs of a docker container | Error: listen EADDRINUSE: address already in use :::8080'
    reply: signup-api exited because something else holds port 8080.
  - user: find whatever that is and stop it, then bring the stack back
    task: free-port
    steps:
    - 'list_processes | list running processes | PID 3117 node old-server.js; PID 902 dockerd'
    - 'kill_process | kill a process by pid | Successfully terminated process 3117'
    - 'deploy-compose | start a docker compose stack | Successfully deployed compose stack acme'
    reply: A stray old-server.js had the port. I stopped it, and the stack is up.
  - user: grab a picture of it working for the ticket, and you can shut the browser after
    task: screenshot
    steps:
    - 'playwright_screenshot | take a screenshot of the page | Screenshot saved to Downloads/signup-ok.png'
    - 'playwright_close | close the browser | Browser closed successfully'
    reply: It is in Downloads/signup-ok.png.
  - user: you're a star
    reply: Happy to help.

- agent: assistant
  turns:
  - user: There's a spreadsheet with Q4 sales somewhere in my Documents. Which region did best?
    task: best-region
    steps:
    - 'filesystem_search_files | find files by name | /home/sam/Documents/finance/sales-q4.xlsx'
    - 'excel_describe_sheets | list the sheets in an excel workbook | {"sheets":[{"name":"Orders","usedRange":"A1:F812"},{"name":"By region","usedRange":"A1:B5"}]}'
    - 'excel_read_sheet | read data from an excel sheet | North 412000; South 388000; East 501000; West 276000'
    reply: East, with 501,000.
  - user: show it as shares of the total, and add the percentages next to the numbers in the file
    task: region-shares
    steps:
    - 'generate_pie_chart | make a pie chart | https://charts.example/77c0.png'
    - 'excel_write_to_sheet | write values to excel cells | Wrote C1:C5 in By region'
    reply: Here is the chart. The percentages are in column C.
  - user: one sec, phone
    reply: Take your time.
  - user: back. The cover letter in that folder, letter.docx, still says Q3 everywhere. Fix that, then I need it and appendix.pdf as one PDF
    task: one-pdf
    steps:
    - 'search_and_replace | find and replace text in a Word document | Replaced 6 occurrences of Q3 with Q4'
    - 'convert_to_pdf | convert a Word document to PDF | Document successfully converted to letter.pdf'
    - 'pdf_merger | merge PDF files | Merged 2 files into q4-pack.pdf'
    reply: q4-pack.pdf has the corrected letter and the appendix.
  - user: tuck it away under a new folder, board/2026
    task: file-away
    steps:
    - 'filesystem_create_directory | create a directory | Successfully created directory board/2026'
    - 'filesystem_move_file | move a file | Successfully moved q4-pack.pdf'
    reply: It is in board/2026.

- agent: assistant
  turns:
  - user: My aunt has melanoma and her report mentions BRAF V600E. I don't understand what it means for her
    task: understand-variant
    steps:
    - 'variant_searcher | look up a genetic variant | chr7:g.140453136A>T BRAF V600E; ClinVar Pathogenic; drug response: dabrafenib, vemurafenib'
    - 'article_searcher | search pubmed for medical research articles | PMID 31166680 Five-Year Outcomes with Dabrafenib plus Trametinib in Metastatic Melanoma'
    reply: It is a common change in melanoma, and one for which there are targeted drugs. Her oncologist can say whether they suit her.
  - user: thank you. it's been a rough week
    reply: I'm sorry. That is a lot to take in.
  - user: Are there studies she could join? She lives near Houston
    task: find-trial
    steps:
    - 'trial_searcher | search for recruiting clinical trials | NCT05000001 Encorafenib and binimetinib with nivolumab, phase 2, recruiting'
    - 'trial_protocol_getter | get eligibility criteria of a clinical trial | Adults with unresectable stage III or IV BRAF V600 melanoma; no earlier BRAF inhibitor'
    - 'trial_locations_getter | get trial sites and contacts | Houston, Texas: recruiting; contact 713-555-0100'
    reply: One phase 2 trial is recruiting in Houston, for people who haven't had a BRAF inhibitor. The number is 713-555-0100.
  - user: I'm in Berlin. Is it too early to ring them now? when's 9am there for me
    task: time-to-call
    steps:
    - 'get_current_time | current time in a timezone | {"timezone":"America/Chicago","datetime":"2026-12-30T06:12:00-06:00"}'
    - 'convert_time | convert a time between timezones | {"target":{"timezone":"Europe/Berlin","datetime":"2026-12-30T16:00:00+01:00"}}'
    reply: It is just after 6 in Houston. Their 9 o'clock is 16:00 for you.

- agent: assistant
  turns:
  - user: bored. what are the nerds arguing about today
    task: hacker-news
    steps:
    - 'getStories | top stories on hacker news | [{"id":4611,"title":"We moved off Kubernetes and saved 60%","descendants":612},{"id":4620,"title":"A tiny Forth in 400 bytes","descendants":48}]'
    reply: The big one on Hacker News is "We moved off Kubernetes and saved 60%", with 612 comments.
  - user: lol of course. what does the post actually claim, and what's the pushback
    task: hacker-news
    steps:
    - 'fetch_markdown | fetch a web page as text | # We moved off Kubernetes. Three large machines and systemd replaced 40 nodes...'
    - 'getComments | get the comments on a hacker news story | [{"text":"The saving is from leaving the cloud, not from leaving Kubernetes."}]'
    reply: They replaced 40 nodes with three machines. The top comment says that the saving came from leaving the cloud.
  - user: fancy a game of chess? I'll be white, e4
    task: chess
    steps:
    - 'new_game | start a new chess game | New game started. You are playing black.'
    - 'make_move | make a chess move | {"move":"e4","game_over":false}'
    reply: Game on. I'll think about my reply.
  - user: I can't picture it
    task: chess
    steps:
    - 'get_board_visualization | show the chess board | [image/png, 14 KB]'
    reply: Here is the board.
  - user: actually I should be productive. give me today's leetcode, and two easier ones on the same topic to warm up
    task: leetcode
    steps:
    - 'get-daily-challenge | leetcode daily challenge | {"title":"Longest Cycle in a Graph","difficulty":"Hard","tags":["graph"]}'
    - 'search-problems | search leetcode problems by tag and difficulty | [{"title":"Find the Town Judge"},{"title":"Find Center of Star Graph"}]'
    reply: Today's is Longest Cycle in a Graph. Warm up with Find the Town Judge and Find Center of Star Graph.

- agent: assistant
  turns:
  - user: the nightly import in the etl namespace didn't finish and now everything there is slow
    task: stuck-import
    steps:
    - 'pods_list_in_namespace | list pods in a namespace | import-29451-x7k Running 9h; api-6b8-p2w Running 4d'
    - 'pods_top | pod CPU and memory usage | import-29451-x7k 3950m 7100Mi; api-6b8-p2w 40m 210Mi'
    - 'pods_log | get pod logs | retrying batch 88 (attempt 4112): deadlock detected'
    reply: The import has been retrying one batch for hours and is using four cores. Shall I stop it?
  - user: please
    task: stuck-import
    steps:
    - 'pods_delete | delete a pod | Pod deleted successfully'
    reply: It is stopped.
  - user: This is the third time. I need a root cause picture for the retro, and a diagram of the retry flow that I can paste in the wiki as mermaid
    task: retro-diagrams
    steps:
    - 'generate_fishbone_diagram | create a fishbone root cause diagram | https://charts.example/f15b.png'
    - 'validateMermaid | validate and render a mermaid diagram | Mermaid diagram is valid'
    reply: Here are the fishbone diagram and the Mermaid source.
  - user: remember for next time that Ola owns the import job and that it deadlocks against the reporting query
    task: remember-owner
    steps:
    - 'create_entities | save facts to memory | [{"name":"Ola","entityType":"person"},{"name":"nightly import","entityType":"job"}]'
    - 'create_relations | link entities in the knowledge graph | [{"from":"Ola","to":"nightly import","relationType":"owns"}]'
    reply: I'll remember both.
  - user: k
    reply: Anything else for the retro?

- agent: assistant
  turns:
  - user: My daughter has a school project on Hokusai. She needs a few facts and a real picture of one of his works from a museum
    task: hokusai
    steps:
    - 'search_wikipedia | search wikipedia | {"results":[{"title":"Hokusai"},{"title":"The Great Wave off Kanagawa"}]}'
    - 'extract_key_facts | get key facts from a wikipedia article | {"facts":["Born in Edo in 1760","Used more than 30 names","Made about 30,000 works"]}'
    - 'search-museum-objects | search a museum collection for artworks | Total objects found: 412. Object IDs: 45434, 36491, 56353'
    - 'get-museum-object | get details and image of a museum artwork | Under the Wave off Kanagawa, ca. 1830-32, woodblock print. Public domain. https://images.example/45434.jpg'
    reply: He was born in 1760, used over 30 names and made about 30,000 works. The Met's Great Wave is in the public domain.
  - user: 30 names!
    reply: He changed it whenever he changed his style.
  - user: Her teacher also sent this video, https://youtu.be/abc123xyz. Can you boil it down into one of those spider diagrams?
    task: video-mind-map
    steps:
    - 'get_transcript | get the transcript of a youtube video | Today we look at how a woodblock print is made: the artist, the carver, the printer and the publisher...'
    - 'generate_mind_map | generate a mind map | https://charts.example/m402.png'
    reply: Here is a mind map of the video's four parts.
  - user: Last thing. I got an email from hokusai-prints-shop.example offering originals for $90. legit?
    task: check-shop
    steps:
    - 'whois_domain | whois lookup for a domain | {"Created Date":"2026-12-11","Registrant":"Redacted for privacy"}'
    - 'duckduckgo_web_search | search the web | 1. Warning: fake print shop takes payments and ships nothing'
    reply: Almost surely not. The domain is 19 days old, and there is already a warning about it.

- agent: assistant
  turns:
  - user: I keep losing mid lane as Ahri. I'm Foxfire#EUW, what am I doing wrong
    task: league-form
    steps:
    - 'lol-summoner-game-history | league of legends recent match history of a player | 3 wins, 7 losses; Ahri 4.1/6.8/5.0; lost to Yasuo 3 times'
    - 'lol-champion-analysis | champion builds and counters | Ahri mid: win rate 50.8%; weak against Yasuo, Kassadin; core Malignance, Lich Bane'
    reply: You die nearly seven times a game, and three of your losses were to Yasuo, who counters her. Ban him.
  - user: fair
    reply: Holding your charm until his wind wall is down helps too.
  - user: I'm cutting a highlight video to ~/Music/drop.mp3. how fast is it and where do the beats land?
    task: beats
    steps:
    - 'load | load an audio file for analysis | {"y_path":"/tmp/drop_y.csv"}'
    - 'tempo | estimate the tempo in BPM | 128.0'
    - 'beat_track | detect beat times in audio | {"beats":[0.47,0.94,1.41,1.88]}'
    reply: It is 128 BPM, with a beat every 0.47 s from 0.47.
  - user: and for my clan's site I need a date picker, we use shadcn. plus a little trophy icon
    task: clan-site
    steps:
    - 'search_components | search shadcn ui components | [{"name":"date-picker"},{"name":"calendar"}]'
    - 'get_component_examples | get usage examples of a shadcn component | <Popover><PopoverTrigger/><PopoverContent><Calendar mode="single"/></PopoverContent></Popover>'
    - 'search_icons | search for an icon | [{"name":"champion"},{"name":"award-01"}]'
    reply: Here is the date picker's code. For the icon, use "champion" from Hugeicons.
